#!/bin/bash
# The second half of "make dist": packs the binaries in dist/ as $VERSION.
# The arguments are the command that runs nfpm.
set -euo pipefail
cd "$(dirname "$0")/.."
umask 022

if [[ ! $VERSION =~ ^[0-9][0-9A-Za-z.+~]*$ ]]; then
	echo "VERSION=$VERSION does not suit a package; give one like 1.2.0 or 1.2.0~rc1" >&2
	exit 2
fi
# nfpm dates everything by this, so that one commit always gives the same bytes.
if [ -e .git ]; then
	export SOURCE_DATE_EPOCH=${SOURCE_DATE_EPOCH:-$(git log -1 --format=%ct)}
fi

bin/vmtopo man | gzip -9n >dist/vmtopo.8.gz
bin/vmtopo completion bash >dist/vmtopo.bash
bin/vmtopo completion zsh >dist/vmtopo.zsh
for arch in amd64 arm64; do
	for format in deb rpm; do
		ARCH=$arch "$@" package --config packaging/nfpm.yaml --packager $format --target dist/
	done
done
cd dist
sha256sum vmtopo* >SHA256SUMS
