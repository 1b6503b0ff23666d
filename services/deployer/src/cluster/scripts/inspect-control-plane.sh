# shellcheck shell=sh
# Prints the machine's processors, its memory in MiB, whether it is in a cluster, and the version of its kubeadm.

nproc
awk '$1 == "MemTotal:" { print int($2 / 1024) }' /proc/meminfo
if [ -e /etc/kubernetes/kubelet.conf ]; then echo joined; else echo alone; fi
! command -v kubeadm >/dev/null || kubeadm version -o short
