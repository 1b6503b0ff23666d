# shellcheck shell=sh disable=SC2154,SC2086
# Ends the commands marked with $work: each marked shell, its session and their descendants.
# This text arrives on standard input, and the brackets keep grep from finding itself.

marked=$(grep -ls "runnel-work[-]$work" /proc/[0-9]*/cmdline | cut -d/ -f3 | tr '\n' ' ')

# Prints the living processes that are among the arguments, in a session that one leads, or descended from those.
family() {
  cat /proc/[0-9]*/stat 2>/dev/null | awk -v roots="$*" '
    BEGIN { count = split(roots, list); for (i = 1; i <= count; i++) ours[list[i]] = 1 }
    { pid = $1; sub(/.*\) /, ""); if ($1 != "Z") { parent[pid] = $2; session[pid] = $4 } }
    END {
      do {
        grown = 0
        for (pid in parent)
          if (!(pid in ours) && (parent[pid] in ours || session[pid] in ours)) { ours[pid] = 1; grown = 1 }
      } while (grown)
      for (pid in parent) if (pid in ours) printf "%s ", pid
    }'
}

seen=$marked
for signal in TERM 0 0 KILL KILL KILL; do
  alive=$(family $seen)
  [ -n "$alive" ] || exit 0
  seen="$seen $alive"
  kill -s $signal $alive 2>/dev/null
  sleep 1
done
[ -z "$(family $seen)" ]
