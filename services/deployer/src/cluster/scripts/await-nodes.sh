# shellcheck shell=sh
# Waits until the $NODES are ready. A cluster of one node runs pods on its control plane.

# shellcheck disable=SC2086
set -- $NODES
if [ $# = 1 ] && kubectl get node "$1" -o jsonpath='{.spec.taints}' | grep -q control-plane; then
  kubectl taint node "$1" node-role.kubernetes.io/control-plane-
fi
status=0
kubectl wait --for=condition=Ready --timeout="${WAIT}s" node "$@" || status=$?
kubectl get nodes -o wide
exit $status
