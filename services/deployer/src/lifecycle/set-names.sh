# shellcheck shell=sh
# Makes NAME the host name, and puts the file `hosts` into /etc/hosts in place of what an earlier run put there.
begin='# BEGIN names from Runnel' end='# END names from Runnel'
before=$(uname -n)
{
    # An image may map its host name to a loopback address, on which other machines cannot reach a daemon.
    awk -v begin="$begin" -v end="$end" -v name="$NAME" '
        $0 == begin { ours = 1 }
        !ours && !($1 ~ /^127\.0\.1\./ && ($2 == name || $3 == name)) { print }
        $0 == end { ours = 0 }' /etc/hosts
    echo "$begin"
    cat "$RUNNEL_FILES/hosts"
    echo "$end"
} >"$RUNNEL_FILES/merged"
# In a container the file is a mount, which can be written but not replaced.
cmp -s "$RUNNEL_FILES/merged" /etc/hosts || cat "$RUNNEL_FILES/merged" >/etc/hosts

echo "$NAME" >/etc/hostname
if [ -d /etc/cloud/cloud.cfg.d ]; then
    printf 'preserve_hostname: true\nmanage_etc_hosts: false\n' >/etc/cloud/cloud.cfg.d/99-runnel-names.cfg
fi
[ "$before" = "$NAME" ] || hostname "$NAME" || hostnamectl set-hostname "$NAME" ||
    echo "the host name stays $before until the machine restarts" >&2
