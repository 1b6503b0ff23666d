# shellcheck shell=sh disable=SC2086
# Evicts the pods from those of the $NODES that are still in the cluster.

present=$(kubectl get node --ignore-not-found -o name $NODES)
[ -n "$present" ] || exit 0
kubectl label --overwrite $present runnel/drained=true
# A node that is down never reports that its pods have stopped.
kubectl drain $present --ignore-daemonsets --delete-emptydir-data --force --skip-wait-for-delete-timeout=60 \
  --timeout="${WAIT}s"
