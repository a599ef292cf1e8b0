# Prints what vmtopo wants to know of a machine's GPU and RDMA software. It
# changes nothing. Each section begins with a line "@@ NAME"; a section is
# absent where its program or file is.

PATH=$PATH:/usr/sbin:/sbin:/usr/local/nvidia/bin

# section NAME COMMAND...
section() {
	command -v "$2" >/dev/null || return 0
	printf '\n@@ %s\n' "$1"
	shift
	"$@" 2>&1
}

# file NAME PATH
file() {
	if [ -r "$2" ]; then section "$1" cat "$2"; fi
}

file kernel /proc/sys/kernel/osrelease
file modules /proc/modules
file driver /proc/driver/nvidia/version
file driver-params /proc/driver/nvidia/params
file gdrcopy /sys/module/gdrdrv/version
file guest-env /run/vmtopo/guest.env

topology=/var/run/nvidia-topologyd/virtualTopology.xml
[ -e "$topology" ] || topology=/run/nvidia-topologyd/virtualTopology.xml
if [ -r /etc/nccl.conf ]; then
	while IFS='=' read -r key value; do
		if [ "$key" = NCCL_TOPO_FILE ]; then topology=$value; fi
	done </etc/nccl.conf
fi
file nccl-file "${NCCL_TOPO_FILE:-$topology}"

printf '\n@@ peer-memory\n'
for path in /sys/kernel/mm/memory_peers/*/version /sys/module/nvidia_peermem/version; do
	if [ -e "$path" ]; then echo "$path"; fi
done

section gpus nvidia-smi --query-gpu=pci.bus_id,driver_version --format=csv,noheader
section matrix nvidia-smi topo -m
section p2p nvidia-smi topo -p2p r
section nvlink nvidia-smi nvlink --status
section details nvidia-smi --query
section verbs ibv_devices
section libraries ldconfig -p

printf '\n@@ verbs-dmabuf\n'
for path in /usr/lib/*/libibverbs.so.1 /usr/lib64/libibverbs.so.1 /usr/lib/libibverbs.so.1; do
	if [ -e "$path" ] && grep -q ibv_reg_dmabuf_mr "$path"; then echo "$path"; fi
done

printf '\n@@ end\n'
