#!/bin/bash
set -euo pipefail
read -ra wanted <<<"$PACKAGES"
((${#wanted[@]})) || exit 0
export DEBIAN_FRONTEND=noninteractive
apt-get -q -o DPkg::Lock::Timeout=300 update
apt-get -q -o DPkg::Lock::Timeout=300 install -y --no-install-recommends "${wanted[@]}"
