# Installs, enables and runs the unit $name, whose text is $unit. It runs as root in
# a guest, and checks all that it can before it changes anything.
set -eu
path=/etc/systemd/system/$name

fail() {
	echo "$*" >&2
	exit 1
}

[ -d /run/systemd/system ] ||
	fail "it does not run systemd; copy nccl-topo.xml in, and set NCCL_TOPO_FILE in /etc/nccl.conf"
if [ -e "$path" ] && ! grep -q '^# Installed by vmtopo' "$path"; then
	fail "$path is masked, or is not vmtopo's; move it away"
fi
/sbin/modprobe qemu_fw_cfg ||
	fail "its kernel lacks the module qemu_fw_cfg; on Ubuntu, run 'apt-get install linux-modules-extra-$(uname -r)' there"

printf %s "$unit" >"$path.new"
chmod 644 "$path.new"
mv "$path.new" "$path"
systemctl --quiet enable "$name"
systemctl restart "$name"
