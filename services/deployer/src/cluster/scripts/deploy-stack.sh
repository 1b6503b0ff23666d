# shellcheck shell=sh
# Deploys a stack. The environment belongs to the Compose file, so this script's own variables are prefixed.

cd "$RUNNEL_FILES/stack" || exit
read -r runnel_stack runnel_resolve runnel_keep_existing <../options
# Deploying again for the sake of a new node would undo any scaling.
if [ "$runnel_keep_existing" = true ] && docker stack ls --format '{{.Name}}' | grep -qxF "$runnel_stack"; then
  exit
fi
# Without credentials of its own, it uses those that root has on the machine.
if grep -q '"auth"' ../docker/config.json; then
  export DOCKER_CONFIG="$RUNNEL_FILES/docker"
fi
set -- -c .runnel-compose.yaml
[ ! -s .runnel-networks.json ] || set -- "$@" -c .runnel-networks.json
docker stack deploy --prune --with-registry-auth --resolve-image "$runnel_resolve" "$@" "$runnel_stack"
