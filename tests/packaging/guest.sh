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

# Guests reach no mirror. This fetches what a guest lacks of Runnel's requirements, into $work/debs.
fetch_packages() {
    mkdir -p "$work/debs/partial"
    apt-get -qq install --download-only --no-install-recommends -o APT::Sandbox::User=root -o Debug::NoLocking=1 \
        -o Dir::State::status="$layers/base/var/lib/dpkg/status" -o Dir::Cache::archives="$work/debs" \
        -o Dir::Cache::pkgcache= -o Dir::Cache::srcpkgcache= ansible-core bubblewrap postgresql
}
