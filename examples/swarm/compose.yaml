# Three replicas, each answering with its own name on its node's port 8080.
version: "3.8"
services:
  web:
    image: ${IMAGE:-busybox:1.37}
    command: sh -c 'hostname >/tmp/index.html; exec httpd -f -v -h /tmp'
    stop_grace_period: 1s
    ports:
      - {target: 80, published: 8080, mode: host}
    deploy:
      replicas: 3
      endpoint_mode: dnsrr
