#!/bin/sh -e
systemctl -q disable --now "${unit:?}"
