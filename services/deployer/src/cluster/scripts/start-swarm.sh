# shellcheck shell=sh
# Makes this machine a Swarm's manager, unless it is one. $KNOWN says whether Runnel made it join a Swarm before.

case $(docker info --format '{{.Swarm.LocalNodeState}} {{.Swarm.ControlAvailable}}') in
  "active true")
    docker node ls
    exit
    ;;
  inactive*) ;;
  *)
    [ "$KNOWN" = true ] || { echo "it belongs to a Swarm that Runnel did not form" >&2; exit 1; }
    docker swarm leave --force
    ;;
esac
# What it prints holds a token.
docker swarm init --advertise-addr "$ADDRESS" ${POOL:+--default-addr-pool "$POOL"} >/dev/null
