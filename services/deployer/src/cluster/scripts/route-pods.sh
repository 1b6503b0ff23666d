# shellcheck shell=sh
# A pod network that needs no image. $TABLE has a line for each node: its address and its pods' range.
# $MTU is the least among the nodes.

routes=/var/lib/runnel/pod-routes
mkdir -p /var/lib/runnel /etc/cni/net.d
own=$(printf %s "$TABLE" | awk -v address="$ADDRESS" '$1 == address { print $2 }')
printf %s "$TABLE" | awk -v address="$ADDRESS" '$1 != address { print "route replace", $2, "via", $1 }' >$routes
masquerade=true
if [ -z "$(ip route show default)" ]; then
  # A packet to a service needs some route before the proxy's rules can see it.
  device=$(ip -o address show to "$ADDRESS" | awk '{ print $2; exit }')
  echo "route replace $SERVICE_RANGE dev $device" >>$routes
  masquerade=false
fi

cat >/etc/systemd/system/runnel-pod-routes.service <<END
[Unit]
Description=Routes to the pods of the other Kubernetes nodes
After=network-online.target
[Service]
Type=oneshot
ExecStart=$(command -v ip) -force -batch $routes
[Install]
WantedBy=multi-user.target
END
systemctl -q enable runnel-pod-routes
ip -batch $routes

ports=
if [ -e /opt/cni/bin/portmap ] || [ -e /usr/lib/cni/portmap ]; then
  ports=', {"type": "portmap", "capabilities": {"portMappings": true}}'
fi
cat >/etc/cni/net.d/10-runnel.conflist <<END
{"cniVersion": "1.0.0", "name": "pods", "plugins": [
  {"type": "bridge", "isDefaultGateway": true, "hairpinMode": true, "mtu": $MTU, "ipMasq": $masquerade,
   "ipam": {"type": "host-local", "subnet": "$own"}}$ports]}
END
