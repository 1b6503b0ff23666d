#!/bin/sh -e
mkdir -p /srv/menu
printf '%s\n' "${special:?}" >/srv/menu/special
