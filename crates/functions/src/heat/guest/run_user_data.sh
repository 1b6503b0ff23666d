#!/bin/sh
# Runs the template's user data, and keeps what it prints.
folder=/var/lib/heat-cfntools
log=/var/log/heat-provision.log
(umask 077 && : >>"$log")
status=0
if [ -s "$folder/cfn-userdata" ]; then
  chmod 700 "$folder/cfn-userdata"
  "$folder/cfn-userdata" >>"$log" 2>&1
  status=$?
fi
echo "User data ended with status $status; its output is in $log" | tee -a "$log"
[ "$status" -eq 0 ] || exit "$status"
date -u >"$folder/provision-finished"
