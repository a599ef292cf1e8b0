#!/bin/bash
# Prints this tree's version, spelled so that dpkg and rpm accept it and sort it
# rightly: "~" comes before a release, "+" after it, and there is no "-".
set -euo pipefail
cd "$(dirname "$0")/.."

# Without the first test, a tree unpacked inside another repository takes its tags.
if [ ! -e .git ] || ! commit=$(git rev-parse --short HEAD); then
	echo 0.0.0~unknown
	exit
fi

if tag=$(git describe --tags --match 'v[0-9]*' --abbrev=0 2>/dev/null); then
	version=$(sed 's/^v//; s/-/~/; s/[^0-9A-Za-z.+~]/./g' <<<"$tag")
	commits=$(git rev-list --count "$tag..HEAD")
else
	version=0.0.0
	commits=$(git rev-list --count HEAD)
fi
if [ "$commits" != 0 ]; then version+=+$commits.g$commit; fi
if [ -n "$(git --no-optional-locks status --porcelain --untracked-files=no)" ]; then version+=+dirty; fi
echo "$version"
