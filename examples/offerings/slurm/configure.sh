#!/bin/bash
# Gives a machine the cluster's present members. It runs again on each machine whenever those change.
set -euo pipefail
# shellcheck source-path=SCRIPTDIR
source ./common.sh
read -ra addresses <<<"$WORKERS"

controller=login
[[ $OWN != "$LOGIN" ]] || controller=$(hostname --short)
{
    cat <<END
ClusterName=cluster
SlurmctldHost=$controller($LOGIN)
SlurmUser=slurm
StateSaveLocation=/var/lib/slurm/slurmctld
SlurmdSpoolDir=/var/lib/slurm/slurmd
SlurmctldPidFile=/run/slurmctld/slurmctld.pid
SlurmdPidFile=/run/slurm/slurmd.pid
SlurmdParameters=config_overrides
SrunPortRange=60001-61000
ProctrackType=proctrack/linuxproc
SelectType=select/cons_tres
SelectTypeParameters=CR_CPU
MpiDefault=none
MailProg=/bin/true
# A worker comes back by itself after the cluster has been stopped or shelved.
ReturnToService=2
# The controller's name differs from one machine's copy of this file to the next.
DebugFlags=NO_CONF_HASH
PartitionName=main Nodes=ALL Default=YES MaxTime=INFINITE State=UP
END
    for address in "${addresses[@]}"; do
        echo "NodeName=$(node_name "$address") NodeAddr=$address CPUs=$CORES"
    done
} >/etc/slurm/slurm.conf
echo CgroupPlugin=disabled >/etc/slurm/cgroup.conf

if [[ $OWN == "$LOGIN" ]]; then
    daemon=slurmctld
    if [[ $SHARED == true ]]; then
        mkdir -p /etc/exports.d
        printf '/shared %s(rw,no_subtree_check)\n' "${addresses[@]}" >/etc/exports.d/cluster.exports
        exportfs -ra
    fi
else
    daemon=slurmd
    echo "SLURMD_OPTIONS=\"-N $(node_name "$OWN")\"" >/etc/default/slurmd
    if [[ $SHARED == true ]]; then
        mkdir -p /shared
        grep -q ' /shared ' /etc/fstab || echo "$LOGIN:/shared /shared nfs4 defaults,nofail,_netdev 0 0" >>/etc/fstab
        mountpoint -q /shared || mount /shared
    fi
fi
systemctl --quiet enable $daemon
systemctl restart $daemon

# It is ready when the controller answers, and has heard from this machine if it is a worker.
for _ in {1..60}; do
    if [[ $daemon == slurmctld ]]; then
        ! scontrol ping >/dev/null || exit 0
    else
        ! sinfo --noheader --responding --states idle,mixed,allocated --nodes "$(node_name "$OWN")" --format %N | grep -q . || exit 0
    fi
    sleep 1
done
journalctl --unit $daemon --lines 30 --no-pager >&2
exit 1
