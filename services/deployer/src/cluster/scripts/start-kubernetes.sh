# shellcheck shell=sh
# Makes this machine a control plane, unless it is one. $KNOWN says whether Runnel made it join a cluster before.

# This file exists while kubeadm runs, so what a failed attempt left is known to be Runnel's to remove.
unfinished=/var/lib/runnel/kubeadm-unfinished
if [ -e "$KUBECONFIG" ] && [ ! -e $unfinished ]; then
  kubectl get nodes
  exit
fi
if [ -e $unfinished ] || { [ "$KNOWN" = true ] && [ -e /etc/kubernetes/kubelet.conf ]; }; then
  kubeadm reset --force
elif [ -e /etc/kubernetes/kubelet.conf ]; then
  echo "it belongs to a cluster that Runnel did not form" >&2
  exit 1
fi
mkdir -p /var/lib/runnel
touch $unfinished
kubeadm init --config "$RUNNEL_FILES/kubeadm.yaml" --skip-token-print
rm $unfinished
