# shellcheck shell=sh
# Installs and starts Docker, with the registry mirror $MIRROR if there is one. Follows packages.sh.

if ! has dockerd; then
  needs_download Docker
  if has apt-get; then
    apt_install docker.io
  else
    add_docker_repository
    dnf -q -y install docker-ce
  fi
fi

if [ -n "$MIRROR" ]; then
  has python3 || fail "setting a registry mirror needs python3"
  mkdir -p /etc/docker
  # The file may hold the site's own settings, which stay.
  python3 - <<'END'
import json, os, pathlib
file = pathlib.Path("/etc/docker/daemon.json")
settings = json.loads(file.read_text()) if file.exists() else {}
settings["registry-mirrors"] = [os.environ["MIRROR"]]
file.write_text(json.dumps(settings, indent=2) + "\n")
END
  # A reload takes the mirror, and leaves the containers running.
  ! systemctl -q is-active docker || systemctl reload docker
fi

systemctl -q enable --now docker
docker version --format 'Docker {{.Server.Version}}'
