#!/bin/bash
# Mounts the volume, now and at every boot. It formats only one that is blank, so a volume that comes back keeps its files.
set -euo pipefail
[[ $MOUNT_PATH ]] || exit 0

# The device name that the cloud reports is a guess. A disk's serial is the volume's id, cut to 20 characters.
for _ in {1..60}; do
    disk=$(find /dev/disk/by-id -name "*${VOLUME_ID:0:20}*" ! -name '*-part*' -print -quit 2>/dev/null || true)
    [[ -z $disk ]] || break
    sleep 1
done
[[ $disk ]] || { echo "the volume $VOLUME_ID has not appeared as a disk" >&2; exit 1; }

is_new=false
if cmp --silent --bytes 4194304 "$disk" /dev/zero; then
    mkfs.ext4 -q "$disk"
    is_new=true
fi
uuid=$(blkid --probe --output value --match-tag UUID "$disk")
mkdir -p "$MOUNT_PATH"
grep -q "^UUID=$uuid " /etc/fstab || echo "UUID=$uuid $MOUNT_PATH auto defaults,nofail 0 2" >>/etc/fstab
mountpoint -q "$MOUNT_PATH" || mount "$MOUNT_PATH"
# An image's first user is the one who logs in.
! $is_new || chown 1000:1000 "$MOUNT_PATH"
