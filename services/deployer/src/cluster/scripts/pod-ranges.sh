# shellcheck shell=sh
# Prints each node's name and pod range, once the controller has given every node one.

while
  ranges=$(kubectl get nodes -o jsonpath='{range .items[*]}{.metadata.name} {.spec.podCIDR}{"\n"}{end}')
  echo "$ranges" | grep -qv /
do
  sleep 1
done
echo "$ranges"
