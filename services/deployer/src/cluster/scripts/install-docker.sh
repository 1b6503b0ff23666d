# shellcheck shell=sh
# Installs and starts Docker, with the JSON list of registry $MIRRORS if there is one, and with bridges that fit $MTU.
# Follows packages.sh.

# set_option NAME JSON: daemon.json may hold the site's own settings, which stay.
set_option() {
  has python3 || fail "setting Docker's $1 needs python3"
  mkdir -p /etc/docker
  python3 - "$1" "$2" <<'END'
import json, pathlib, sys
file = pathlib.Path("/etc/docker/daemon.json")
settings = json.loads(file.read_text()) if file.exists() else {}
settings[sys.argv[1]] = json.loads(sys.argv[2])
file.write_text(json.dumps(settings, indent=2) + "\n")
END
}

# is_too_wide NETWORK
is_too_wide() {
  stated=$(docker network inspect --format '{{index .Options "com.docker.network.driver.mtu"}}' "$1" 2>/dev/null) || true
  [ "${stated:-1500}" -gt "$MTU" ]
}

if ! has dockerd; then
  needs_download Docker
  if has apt-get; then
    apt_install docker.io
    # From Debian 13 on, the client is a package of its own.
    has docker || apt_install docker-cli
  else
    add_docker_repository
    dnf -q -y install docker-ce
    need_module xt_addrtype
  fi
fi

if [ -n "$MIRRORS" ]; then
  set_option registry-mirrors "$MIRRORS"
  # A reload takes the mirror, and leaves the containers running.
  ! systemctl -q is-active docker || systemctl reload docker
fi
systemctl -q enable --now docker

# A bridge's MTU is fixed when it is made, so this is done only while nothing uses it.
if [ "$MTU" -lt 1500 ] && [ "$(docker info --format '{{.Swarm.LocalNodeState}}')" = inactive ]; then
  if is_too_wide bridge && [ -z "$(docker ps -q)" ]; then
    set_option mtu "$MTU"
    systemctl restart docker
  fi
  if is_too_wide docker_gwbridge; then
    docker network rm docker_gwbridge >/dev/null 2>&1 || true
    docker network create --opt com.docker.network.bridge.name=docker_gwbridge \
      --opt com.docker.network.bridge.enable_icc=false --opt com.docker.network.bridge.enable_ip_masquerade=true \
      --opt "com.docker.network.driver.mtu=$MTU" docker_gwbridge >/dev/null
  fi
fi
docker version --format 'Docker {{.Server.Version}}'
