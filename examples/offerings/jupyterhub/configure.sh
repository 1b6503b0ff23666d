#!/bin/bash
# Serves the hub over TLS to the members of the group jupyter. To add one: sudo adduser --ingroup jupyter NAME
set -euo pipefail
groupadd --force jupyter
id jovyan &>/dev/null || useradd --create-home --shell /bin/bash --gid jupyter jovyan
chpasswd <<<"jovyan:$PASSWORD"

install -d -m 700 /srv/hub
cd /srv/hub
[[ -f $ADDRESS.crt ]] || openssl req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -days 825 \
    -subj "/CN=$ADDRESS" -addext "subjectAltName=IP:$ADDRESS" -keyout "$ADDRESS.key" -out "$ADDRESS.crt"
cat >config.py <<END
c.JupyterHub.port = 443
c.JupyterHub.ssl_cert = "/srv/hub/$ADDRESS.crt"
c.JupyterHub.ssl_key = "/srv/hub/$ADDRESS.key"
c.PAMAuthenticator.allowed_groups = {"jupyter"}
c.Authenticator.admin_users = {"jovyan"}
c.Spawner.default_url = "/lab"
c.Spawner.http_timeout = 120
END
cat >/etc/systemd/system/jupyterhub.service <<'END'
[Unit]
Description=JupyterHub
After=network.target

[Service]
WorkingDirectory=/srv/hub
ExecStart=/usr/bin/jupyterhub --config /srv/hub/config.py
Restart=on-failure

[Install]
WantedBy=multi-user.target
END
systemctl daemon-reload
systemctl --quiet enable jupyterhub
systemctl restart jupyterhub

curl --silent --show-error --fail --retry 60 --retry-delay 2 --retry-all-errors --noproxy '*' --cacert "$ADDRESS.crt" \
    --connect-to "$ADDRESS:443:127.0.0.1:443" "https://$ADDRESS/hub/health" ||
    { journalctl --unit jupyterhub --lines 30 --no-pager >&2; exit 1; }
