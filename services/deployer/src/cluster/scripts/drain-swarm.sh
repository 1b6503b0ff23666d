# shellcheck shell=sh
# Moves the tasks off the nodes of $MACHINES, and waits until they have stopped there.

nodes=$(for machine in $MACHINES; do docker node ls -q --filter "node.label=runnel.machine=$machine" || exit; done)
for node in $nodes; do
  docker node update --availability drain --label-add runnel.drained=true --role worker "$node"
done
for node in $nodes; do
  # A node that is down never reports that its tasks have stopped.
  while [ "$(docker node inspect --format '{{.Status.State}}' "$node")" = ready ] &&
    docker node ps --format '{{.CurrentState}}' "$node" | grep -q '^Running'; do
    sleep 1
  done
done
