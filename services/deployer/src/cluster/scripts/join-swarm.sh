# shellcheck shell=sh
# Joins the Swarm at $LEADER, unless this node is among its $MEMBERS.

if [ "$(docker info --format '{{.Swarm.LocalNodeState}}')" != inactive ]; then
  id=$(docker info --format '{{.Swarm.NodeID}}')
  case " $MEMBERS " in *" ${id:-none} "*) exit ;; esac
  # Without an id, it is only waiting for a join that did not work.
  [ "$KNOWN" = true ] || [ -z "$id" ] || { echo "it belongs to a Swarm that Runnel did not form" >&2; exit 1; }
  docker swarm leave --force
fi
docker swarm join --advertise-addr "$ADDRESS" --token "$TOKEN" "$LEADER"
