#!/bin/sh
# Mounts the volume VOLUME_ID at MOUNT_PATH, now and at every boot; with ACTION=unmount, undoes that.
# It formats only a volume that was made blank (MADE_BLANK) and on which nothing has been written since.
set -eu
PATH=$PATH:/usr/sbin:/sbin
: "${DISKS:=/dev/disk/by-id}" "${FSTAB:=/etc/fstab}" "${WAIT_SECONDS:=60}"
tag="x-runnel.volume=$VOLUME_ID"

fail() {
    echo "the volume $VOLUME_ID $1" >&2
    exit 1
}

# The device name that Nova reports is only a guess. A disk's serial is the volume's id, cut to 20 characters by virtio.
find_disk() {
    for link in "$DISKS"/*"$(printf %.20s "$VOLUME_ID")"*; do
        case $link in *-part[0-9]*) continue ;; esac
        [ -e "$link" ] && disk=$link && return 0
    done
    return 1
}

probe() {
    blkid -p -o value -s "$1" "$disk" || [ $? = 2 ]
}

is_untouched() {
    status=0
    blkid -p "$disk" >/dev/null || status=$?
    [ "$status" = 2 ] && cmp -s -n 4194304 "$disk" /dev/zero
}

# Rewrites fstab without this volume's line, and with the given one in place of any of ours for the same path.
write_fstab() {
    touch "$FSTAB"
    cp -p "$FSTAB" "$FSTAB.runnel"
    awk -v tag="$tag" -v path="${1:+$MOUNT_PATH}" \
        '!index($4, tag) && !($2 == path && $3 != "swap" && index($4, "x-runnel.volume="))' "$FSTAB" >"$FSTAB.runnel"
    [ -z "$1" ] || echo "$1" >>"$FSTAB.runnel"
    mv "$FSTAB.runnel" "$FSTAB"
}

# Mounting hides what the folder holds, which for /home is the key that logs in. An empty volume takes a copy.
keep_contents() {
    [ -n "$(ls -A "$MOUNT_PATH")" ] || return 0
    scratch=$(mktemp -d)
    mount "$disk" "$scratch"
    if [ -z "$(find "$scratch" -mindepth 1 -maxdepth 1 ! -name lost+found)" ]; then
        cp -a "$MOUNT_PATH/." "$scratch/" || { umount "$scratch"; fail "cannot take what $MOUNT_PATH holds"; }
    fi
    umount "$scratch"
    rmdir "$scratch"
}

# The volumes of a machine are mounted at the same time, and share its fstab.
exec 9<"$(dirname "$FSTAB")"
flock 9

if [ "$ACTION" = unmount ]; then
    source=$(awk -v tag="$tag" 'index($4, tag) { print $1 }' "$FSTAB")
    [ -n "$source" ] || exit 0
    write_fstab ""
    if [ "$FS_TYPE" = swap ]; then
        swapoff "$source"
    elif mountpoint -q "$MOUNT_PATH"; then
        umount "$MOUNT_PATH" || umount -l "$MOUNT_PATH"
    fi
    exit 0
fi

until find_disk; do
    [ "$WAIT_SECONDS" -gt 0 ] || fail "is not among the machine's disks in $DISKS"
    WAIT_SECONDS=$((WAIT_SECONDS - 1))
    sleep 1
done
if [ -n "$(probe PTTYPE)" ] && [ -z "$(probe TYPE)" ]; then
    { [ -e "$disk-part1" ] && [ ! -e "$disk-part2" ]; } || fail "must have exactly one partition, or no partition table"
    disk=$disk-part1
elif [ "$MADE_BLANK" = true ] && is_untouched; then
    if [ "$FS_TYPE" = swap ]; then mkswap "$disk"; else "mkfs.$FS_TYPE" "$disk" </dev/null; fi
fi
found=$(probe TYPE)
[ -n "$found" ] || fail "has no file system, and Runnel formats only a blank volume that it made"
uuid=$(probe UUID)
[ -n "$uuid" ] || fail "holds $found, which has no UUID to mount it by"

if [ "$FS_TYPE" = swap ]; then
    [ "$found" = swap ] || fail "holds $found, so it is not used as swap"
    swapon --show=NAME --noheadings | grep -qxF "$(readlink -f "$disk")" || swapon "$disk"
    write_fstab "UUID=$uuid none swap sw,nofail,$tag 0 0"
    exit 0
fi

mkdir -p "$MOUNT_PATH"
if mountpoint -q "$MOUNT_PATH" && [ "$(findmnt -n -o UUID --mountpoint "$MOUNT_PATH")" != "$uuid" ]; then
    awk -v path="$MOUNT_PATH" '$2 == path && index($4, "x-runnel.volume=") { ours = 1 } END { exit !ours }' "$FSTAB" ||
        fail "cannot be mounted at $MOUNT_PATH, where something else is"
    # An earlier volume that this one replaces.
    umount -l "$MOUNT_PATH"
fi
if ! mountpoint -q "$MOUNT_PATH"; then
    [ "$MADE_BLANK" != true ] || keep_contents
    mount "$disk" "$MOUNT_PATH"
fi
write_fstab "UUID=$uuid $MOUNT_PATH $found defaults,nofail,$tag 0 2"
if [ "$MADE_BLANK" = true ]; then
    case $found in
    ext[34]) resize2fs "$disk" ;;
    xfs) xfs_growfs "$MOUNT_PATH" ;;
    esac
fi
