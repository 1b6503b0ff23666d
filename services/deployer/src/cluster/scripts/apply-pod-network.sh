# shellcheck shell=sh
# Applies the user's pod network, or else Flannel with the cluster's pod range.

cd "$RUNNEL_FILES" || exit
if [ ! -s network.yaml ]; then
  ! kubectl get daemonset kube-flannel-ds --namespace kube-flannel 2>/dev/null || exit 0
  curl -fsSL "$FLANNEL" -o flannel.yaml
  sed "s|10.244.0.0/16|$POD_RANGE|" flannel.yaml >network.yaml
fi
kubectl apply --server-side --force-conflicts -f network.yaml
