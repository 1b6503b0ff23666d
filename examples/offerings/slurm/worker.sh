#!/bin/bash
# Installs a worker, with the key by which the cluster's machines know each other.
set -euo pipefail
# shellcheck source-path=SCRIPTDIR
source ./common.sh
install_packages slurmd slurm-client munge
[[ $SHARED != true ]] || install_packages nfs-common
base64 --decode <<<"$MUNGE_KEY" | install -o munge -g munge -m 600 /dev/stdin /etc/munge/munge.key
systemctl restart munge
