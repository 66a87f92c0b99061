#!/bin/sh
# The wheel's tree has a folder of its own, so that `mpinvtx env` exposes no other package's libraries.
exec "$(dirname "$(readlink -f "$0")")/../opt/mpinvtx/bin/mpinvtx" "$@"
