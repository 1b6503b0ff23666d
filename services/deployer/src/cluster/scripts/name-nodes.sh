# shellcheck shell=sh
# Gives each node of $NODES (lines of id, machine and role) its machine's name as a label, and its role.

printf %s "$NODES" | while read -r id machine role; do
  # A machine that was replaced while it could not be drained has left its node behind.
  for old in $(docker node ls -q --filter "node.label=runnel.machine=$machine"); do
    [ "$old" = "$id" ] || { docker node update --role worker "$old" && docker node rm --force "$old"; }
  done
  docker node update --label-add "runnel.machine=$machine" --role "$role" "$id" >/dev/null
done
# A node that Runnel drained and that has stayed after all takes work again.
for node in $(docker node ls -q --filter node.label=runnel.drained=true); do
  docker node update --availability active --label-rm runnel.drained "$node" >/dev/null
done
docker node ls
