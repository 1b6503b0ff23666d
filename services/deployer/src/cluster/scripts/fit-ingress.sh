# shellcheck shell=sh
# Makes the Swarm's ingress network anew with the $MTU of the machines, which is possible until it has a service.

[ -z "$(docker service ls -q)" ] || exit 0
option=com.docker.network.driver.mtu
if stated=$(docker network inspect --format "{{index .Options \"$option\"}}" ingress 2>/dev/null); then
  [ "${stated:-1500}" -gt "$MTU" ] || exit 0
  echo y | docker network rm ingress >/dev/null
fi
# Docker removes it in the background.
tries=0
while docker network inspect ingress >/dev/null 2>&1; do
  [ $((tries += 1)) -lt 120 ] || { echo "Docker has not removed its ingress network after a minute" >&2; exit 1; }
  sleep 0.5
done
tries=0
until docker network create --driver overlay --ingress --opt "$option=$MTU" ingress; do
  [ $((tries += 1)) -lt 20 ] || exit 1
  sleep 1
done
