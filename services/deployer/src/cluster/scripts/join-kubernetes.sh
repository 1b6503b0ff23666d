# shellcheck shell=sh
# Joins the cluster whose CA has the digest $AUTHORITY, unless this node is $LISTED in it already.

unfinished=/var/lib/runnel/kubeadm-unfinished
if [ -e /etc/kubernetes/pki/ca.crt ] || [ -e $unfinished ]; then
  if [ "$(sha256sum 2>/dev/null </etc/kubernetes/pki/ca.crt)" = "$AUTHORITY" ]; then
    [ "$LISTED" = false ] || [ -e $unfinished ] || exit 0
  elif [ "$KNOWN" = false ] && [ ! -e $unfinished ]; then
    echo "it belongs to a cluster that Runnel did not form" >&2
    exit 1
  fi
  kubeadm reset --force
fi
mkdir -p /var/lib/runnel
touch $unfinished
kubeadm join --config "$RUNNEL_FILES/kubeadm.yaml"
rm $unfinished
