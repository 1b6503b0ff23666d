# shellcheck shell=sh
# Prints Docker's documents of the services (of $STACK, if it is set), of their tasks and of the nodes.

# describe TYPE ID...: one may have gone since it was listed, and the others are still printed.
describe() {
  type=$1
  shift
  if [ $# = 0 ]; then echo '[]'; else docker inspect --type "$type" "$@" 2>/dev/null || true; fi
}

services=$(docker service ls -q ${STACK:+--filter "label=com.docker.stack.namespace=$STACK"})
nodes=$(docker node ls -q)
# shellcheck disable=SC2046,SC2086
printf '{"services": %s, "tasks": %s, "nodes": %s}\n' "$(describe service $services)" \
  "$(describe task $([ -z "$services" ] || docker service ps -q $services))" "$(describe node $nodes)"
