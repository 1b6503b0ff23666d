# shellcheck shell=sh
# Waits until the $NODES are ready. A cluster of one node runs pods on its control plane.

# shellcheck disable=SC2086
set -- $NODES
if [ $# = 1 ] && kubectl get node "$1" -o jsonpath='{.spec.taints}' | grep -q control-plane; then
  kubectl taint node "$1" node-role.kubernetes.io/control-plane-
fi
# A node that Runnel drained and that has stayed after all takes pods again.
for node in $(kubectl get nodes --selector runnel/drained -o name); do
  kubectl uncordon "$node"
  kubectl label "$node" runnel/drained-
done
status=0
kubectl wait --for=condition=Ready --timeout="${WAIT}s" node "$@" || status=$?
kubectl get nodes -o wide
exit $status
