# shellcheck shell=sh
# What the install scripts share.

fail() {
  echo "$*" >&2
  exit 1
}

has() { command -v "$1" >/dev/null; }

# needs_download WHAT: fails on an offline site.
needs_download() {
  [ "$OFFLINE" = false ] || fail "$1 is not installed, and an offline deployment downloads nothing"
  has apt-get || has dnf || fail "$1 is not installed, and Runnel installs only with apt or dnf"
}

apt_install() {
  # A new machine may still be running its first unattended upgrade.
  tries=0
  until apt-get -q update; do
    [ $((tries += 1)) -lt 6 ] || fail "apt-get update keeps failing"
    sleep 10
  done
  DEBIAN_FRONTEND=noninteractive apt-get -q -y -o DPkg::Lock::Timeout=300 install "$@"
}

# need_module NAME: loads a kernel module. Cloud images of the Red Hat family leave many to a package of their own.
need_module() {
  ! modprobe -q "$1" || return 0
  package=linux-modules-extra-$(uname -r)
  if has dnf; then
    package=kernel-modules-extra-$(uname -r)
    [ "$OFFLINE" = true ] || ! dnf -q -y install "$package" || ! modprobe -q "$1" || return 0
  fi
  fail "the kernel module $1 cannot be loaded: install $package, or upgrade the kernel with that package and reboot"
}

# The Red Hat family has neither Docker nor containerd in its own repositories.
add_docker_repository() {
  family=centos
  ! grep -qx ID=fedora /etc/os-release || family=fedora
  curl -fsSL "https://download.docker.com/linux/$family/docker-ce.repo" -o /etc/yum.repos.d/docker-ce.repo
}

