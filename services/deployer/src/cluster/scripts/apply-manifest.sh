# shellcheck shell=sh
# Applies the manifest, deletes what the selector $PRUNE matches, and waits until each workload has rolled out.

cd "$RUNNEL_FILES" || exit
# Applying again for the sake of a new node would undo any scaling.
if [ "$KEEP_EXISTING" = true ] && kubectl get -f manifest.yaml >/dev/null 2>&1; then
  exit
fi
[ -z "$PRUNE" ] || kubectl delete deployments,services --selector "$PRUNE"
# A custom resource is refused until its definition, from the same file, has been taken up.
kubectl apply -f manifest.yaml || { sleep 3 && kubectl apply -f manifest.yaml; }

deadline=$(($(date +%s) + WAIT))
kubectl get -f manifest.yaml --no-headers -o custom-columns=:kind,:metadata.namespace,:metadata.name,:spec.updateStrategy.type >objects
while read -r kind namespace name strategy; do
  left=$((deadline - $(date +%s)))
  case $kind/$strategy in
    */OnDelete) continue ;;
    Deployment/* | StatefulSet/* | DaemonSet/*) set -- rollout status ;;
    Job/*) set -- wait --for=condition=Complete ;;
    *) continue ;;
  esac
  if ! kubectl "$@" --namespace "$namespace" --timeout="$((left > 0 ? left : 1))s" "$kind/$name" </dev/null; then
    kubectl get pods --namespace "$namespace" -o wide
    stuck=$(kubectl get pods --namespace "$namespace" --no-headers | awk '$3 != "Running" && $3 != "Completed" { printf " %s is %s.", $1, $3 }')
    echo "$kind $name has not rolled out.$stuck" >&2
    exit 1
  fi
done <objects
