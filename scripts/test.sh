#!/bin/bash
# Runs go test with the given arguments, then lists the skipped tests by reason.
# go test mentions skips only under -v, where they are lost among the passes.
set -euo pipefail

VMTOPO_SKIP_LOG=$(mktemp)
export VMTOPO_SKIP_LOG
trap 'rm -f "$VMTOPO_SKIP_LOG"' EXIT

# A cached result would record no skips, and not notice a newly installed QEMU.
status=0
go test -count=1 "$@" || status=$?

sort "$VMTOPO_SKIP_LOG" | awk -F '\t' '
	$1 != reason { reason = $1; print "\nSKIPPED: " reason }
	{ print "    " $2 }'
exit $status
