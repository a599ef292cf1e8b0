#!/bin/bash
# Tries vmtopo as its users get it: from the .deb in dist/, which is installed on
# this machine and removed again, and built from a fresh clone of HEAD.
set -euo pipefail
repo=$(realpath "$(dirname "$0")/..")

fail() {
	echo "test-install: $*" >&2
	exit 1
}

as_root() {
	if [ "$(id -u)" = 0 ]; then "$@"; else sudo "$@"; fi
}

# expect PATTERN COMMAND... wants the command to succeed and print a match.
expect() {
	local output
	output=$("${@:2}") || fail "${*:2} failed: $output"
	grep -Eq -- "$1" <<<"$output" || fail "${*:2} printed no '$1': $output"
}

check_dist() (
	cd "$repo/dist"
	sha256sum --check --quiet SHA256SUMS
	expect 'x86-64.*statically linked' file vmtopo-linux-amd64
	expect 'aarch64.*statically linked' file vmtopo-linux-arm64
	check_packages amd64 x86_64
	check_packages arm64 aarch64
)

# check_packages DEB_ARCH RPM_ARCH wants each package to hold that architecture's binary.
check_packages() {
	local sum path rpm=(rpm --dbpath "$work/rpmdb" --query --package vmtopo-*."$2".rpm)
	dpkg-deb --extract vmtopo_*_"$1".deb "$work/$1"
	cmp "$work/$1/usr/bin/vmtopo" "vmtopo-linux-$1"
	cmp "$work/$1/usr/bin/vmtopo-runner" "vmtopo-runner-linux-$1"
	expect '^/usr/bin/vmtopo-runner$' "${rpm[@]}" --list
	read -r sum _ < <(sha256sum "vmtopo-linux-$1")
	expect "^/usr/bin/vmtopo .* $sum 0100755 root root" "${rpm[@]}" --dump
	for path in man/man8/vmtopo.8.gz bash-completion/completions/vmtopo zsh/site-functions/_vmtopo; do
		expect "^/usr/share/$path\$" "${rpm[@]}" --list
	done
}

# main_job BINARY VERSION EXAMPLES works in an empty folder, outside any checkout.
main_job() (
	local vmtopo=$1
	cd "$(mktemp -d -p "$work")"
	cp "$3/h200-8gpu-4nic.json" host.json
	# Only the private daemon of the last step may be reached.
	export LIBVIRT_DEFAULT_URI="qemu+unix:///system?socket=$PWD/no-daemon"

	[ "$("$vmtopo" --version)" = "vmtopo version $2" ] || fail "$vmtopo is not version $2"
	expect '^GPU7 .*PIX' "$vmtopo" scan --from host.json --format matrix
	"$vmtopo" generate --from host.json --name trainer --out-dir trainer
	expect '^true$' xmllint --xpath 'count(//hostdev) >= 12' trainer/domain.xml
	"$vmtopo" audit --from host.json trainer/domain.xml

	local test=TestGeneratedDomainsDefineOnceAndRegenerateFromLibvirtsDump
	VMTOPO_BINARY=$vmtopo VMTOPO_NO_SKIP=1 \
		expect "^--- PASS: $test" go -C "$repo" test -count=1 -v -run "^$test\$" ./test
)

try_deb() {
	local deb=("$repo"/dist/vmtopo_*_"$(dpkg --print-architecture)".deb) version
	version=$(dpkg-deb --field "${deb[0]}" Version)
	installed=yes
	# Minimal systems tell dpkg to leave out manuals.
	as_root dpkg --path-include='/usr/share/*' --install "${deb[0]}"
	expect 'vmtopo generate' man 8 vmtopo
	expect '^complete .* vmtopo$' bash -c '. /usr/share/bash-completion/completions/vmtopo; complete -p vmtopo'
	expect '^_vmtopo$' zsh -fc 'autoload compinit; compinit -Di; print $_comps[vmtopo]'
	main_job /usr/bin/vmtopo "${version%-*}" /usr/share/doc/vmtopo/examples
	as_root dpkg --purge vmtopo
	installed=
	if [ -e /usr/bin/vmtopo ] || [ -e /usr/share/doc/vmtopo ]; then fail "the package left files behind"; fi
}

try_clone() {
	git clone --quiet "file://$repo" "$work/clone"
	make -C "$work/clone" build
	main_job "$work/clone/bin/vmtopo" "$("$work/clone/scripts/version.sh")" "$work/clone/examples"
}

clean_up() {
	rm -rf "$work"
	if [ -n "$installed" ]; then as_root dpkg --purge vmtopo; fi
}

if [ -e /usr/bin/vmtopo ]; then fail "this would replace /usr/bin/vmtopo; use a machine without it"; fi
# A VERSION given to the calling make must not reach the clone's.
unset MAKEFLAGS
installed=
work=$(mktemp -d)
trap clean_up EXIT

check_dist
try_deb
try_clone
echo "test-install: the .deb and the fresh clone both work."
