# shellcheck shell=bash
# What the packaging tests share: a scratch folder, one lab guest, and Debian packages for it.

root=$(realpath "$(dirname "${BASH_SOURCE[0]}")/../..")
guest_lab=$root/tests/lab/guest-lab
layers=${GUEST_LAB_STATE:-/var/tmp/guest-lab}/layers
work=$(mktemp -d)
guest=packaging-$$

step() { echo "== $*" >&2; }
inside() { "$guest_lab" exec "$guest" "$@"; }

remove_guest() {
    "$guest_lab" down "$guest"
    rm -rf "$work"
}

# boot_guest ADDRESS
boot_guest() {
    mkdir "$work/seed"
    ssh-keygen -qt ed25519 -N '' -f "$work/key"
    cp "$work/key.pub" "$work/seed/authorized_keys"
    echo packaging >"$work/seed/hostname"
    : >"$work/seed/user-data"
    "$guest_lab" up "$guest" "$work/seed"
    "$guest_lab" address "$guest" "$1"
}

# fetch_packages PACKAGE...: guests reach no mirror, so this fetches those and Runnel's own requirements into $work/debs.
fetch_packages() {
    mkdir -p "$work/debs/partial"
    apt-get -qq install --download-only --no-install-recommends -o APT::Sandbox::User=root -o Debug::NoLocking=1 \
        -o Dir::State::status="$layers/base/var/lib/dpkg/status" -o Dir::Cache::archives="$work/debs" \
        -o Dir::Cache::pkgcache= -o Dir::Cache::srcpkgcache= bubblewrap postgresql "$@"
}

# prepare_build BINARY: gives the guest a build context in /root/runnel, and the base image lab/base.
prepare_build() {
    fetch_packages python3-venv
    python3 -m pip download --quiet --only-binary :all: --python-version 3.11 --dest "$work/debs" ansible-core
    tar -C "$layers/base" -c . | inside docker import - lab/debian:12
    cat >"$work/debs/Dockerfile" <<'END'
FROM lab/debian:12
COPY *.deb *.whl /debs/
ENV PIP_NO_INDEX=1 PIP_FIND_LINKS=/debs
RUN rm -f /etc/apt/sources.list /etc/apt/sources.list.d/* \
    && DEBIAN_FRONTEND=noninteractive apt-get -qq install -y --no-install-recommends /debs/*.deb >/dev/null
END
    tar -C "$work/debs" -c . | inside docker build --quiet --tag lab/base -
    inside mkdir -p /root/runnel/dist
    tar -C "$root" -c Dockerfile .dockerignore docker-compose.yml deploy | inside tar -x -C /root/runnel
    inside install /dev/stdin /root/runnel/dist/runnel <"$1"
}
