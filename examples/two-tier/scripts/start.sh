#!/bin/sh -e
# Runs a Python program as a service, and waits until it answers.
cat >"/etc/systemd/system/${unit:?}.service" <<END
[Service]
ExecStart=/usr/bin/python3 ${program:?}
User=nobody
[Install]
WantedBy=multi-user.target
END
systemctl daemon-reload
systemctl -q enable "$unit"
systemctl restart "$unit"
curl -fsS --retry 30 --retry-delay 1 --retry-connrefused -o /dev/null "http://127.0.0.1:${port:?}/"
