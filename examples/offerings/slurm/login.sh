#!/bin/bash
# Installs the controller, and hands the key that its package has made to the workers.
set -euo pipefail
# shellcheck source-path=SCRIPTDIR
source ./common.sh
install_packages slurmctld slurm-client munge
if [[ $SHARED == true ]]; then
    install_packages nfs-kernel-server
    install -d -m 1777 /shared
fi
MUNGE_KEY=$(base64 --wrap 0 /etc/munge/munge.key)
export MUNGE_KEY
