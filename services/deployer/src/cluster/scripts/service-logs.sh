# shellcheck shell=sh
# Prints the last $TAIL lines of each replica of $SERVICE.

docker service inspect --format '' -- "$SERVICE" >/dev/null
# Docker waits for good for a node that is down. A log may hold any bytes, and the answer must be text.
timeout 20 docker service logs --timestamps --tail "$TAIL" -- "$SERVICE" 2>&1 | sort -s -k1,1 | iconv -c -f UTF-8 -t UTF-8 || true
