# shellcheck shell=bash

install_packages() {
    DEBIAN_FRONTEND=noninteractive apt-get -q -o DPkg::Lock::Timeout=300 update
    DEBIAN_FRONTEND=noninteractive apt-get -q -o DPkg::Lock::Timeout=300 install -y --no-install-recommends "$@"
}

# A worker is named by its address, so that it keeps its name whichever others come and go.
node_name() {
    echo "worker-${1//[.:]/-}"
}
