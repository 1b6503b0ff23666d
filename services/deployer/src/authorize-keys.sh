#!/bin/sh -eu
# Makes the lines of $KEYS the login user's keys from Runnel. The file's other lines stay as they are.
umask 077
mark=added-by-runnel
file=$HOME/.ssh/authorized_keys
mkdir -p "$HOME/.ssh"
touch "$file"
awk -v mark=$mark '$NF != mark' "$file" >"$file.runnel"
printf '%s\n' "$KEYS" | awk -v mark=$mark 'NF { print $0, mark }' >>"$file.runnel"
mv "$file.runnel" "$file"
