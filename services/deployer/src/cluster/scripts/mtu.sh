# shellcheck shell=sh
# Prints the MTU of the device that has $ADDRESS, and of the default route's. A floating address is on neither.

{
  ip -o address show to "$ADDRESS" | awk '{ print $2 }'
  ip -o route show default | sed -n 's/.* dev \([^ ]*\).*/\1/p'
} | while read -r device; do ip -o link show dev "$device" | sed 's/.* mtu \([0-9]*\).*/\1/'; done
