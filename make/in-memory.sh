#!/bin/sh
# Runs a command with its temporary files in memory, which spares the tests about a fifth of their time.
# It leaves TMPDIR alone if that is set, or if /dev/shm is small or cannot hold programs, as in most containers.
#
#   in-memory.sh COMMAND...
set -eu
needed_kib=$((8 * 1024 * 1024))

free_kib=$(df -Pk /dev/shm 2>/dev/null | awk 'NR == 2 { print $4 }')
if [ -n "${TMPDIR:-}" ] || [ "${free_kib:-0}" -lt "$needed_kib" ] || grep -q ' /dev/shm .*noexec' /proc/mounts; then
  exec "$@"
fi
TMPDIR=$(mktemp -d /dev/shm/test.XXXX)
export TMPDIR
trap 'rm -rf "$TMPDIR"' EXIT
trap 'exit 130' INT TERM HUP
# Root's tests run PostgreSQL as another user.
chmod 755 "$TMPDIR"
"$@"
