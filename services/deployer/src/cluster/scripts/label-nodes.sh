# shellcheck shell=sh
# Each line of $LABELS is a machine and the options that set its labels.

printf %s "$LABELS" | while read -r machine options; do
  # shellcheck disable=SC2086
  docker node update $options "$(docker node ls -q --filter "node.label=runnel.machine=$machine")"
done
