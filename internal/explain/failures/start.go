package failures

const (
	qemuVFIO      = "qemu-system-x86_64: -device vfio-pci,host=0000:17:00.0: vfio 0000:17:00.0: "
	wantStartLogs = "give explain the guest's log from /var/log/libvirt/qemu, and the host's dmesg"
	readHostLog   = "read the host's kernel log"
)

// guestStart begins each start of a guest in QEMU's log.
var guestStart = signature{libvirt, "src/qemu/qemu_process.c", marked,
	"2026-01-05 10:00:00.000+0000: «starting up libvirt version»: 9.0.0"}

var virshFailed = signature{libvirt, "tools/virsh-domain.c", `Failed to (?:start|create) domain(?: '[^']*')?`,
	"error: Failed to start domain 'gpu0'"}

// startFailures keep a guest from starting, whichever of libvirt, QEMU and the host's kernel says so.
var startFailures = []failure{
	{
		lines:   signatures{{qemu, "hw/vfio", `group \d+ is not viable`, qemuVFIO + "group 14 is not viable"}},
		meaning: "QEMU could not use a device's IOMMU group",
		causes:  "another member of the group, such as a GPU's audio function, that still has its host driver",
		advice:  "pass the whole group to the guest; check the host",
		command: checkHost,
	},
	{
		lines: signatures{
			{qemu, "hw/vfio", `group \d+ used in multiple address spaces`,
				qemuVFIO + "group 14 used in multiple address spaces"},
		},
		meaning: "devices of one IOMMU group were put in different address spaces",
		causes:  "a guest IOMMU, which separates devices that the host cannot",
		advice:  "take <iommu> out of the domain, or pass only one device of the group",
	},
	{
		lines: signatures{
			{qemu, "hw/vfio", marked, qemuVFIO + "«no iommu_group found»: No such file or directory"},
			{libvirt, "src/qemu/qemu_hostdev.c", marked,
				"error: unsupported configuration: «host doesn't support passthrough of host PCI devices»"},
			{libvirt, "src/qemu/qemu_hostdev.c", marked,
				"error: «VFIO device assignment is currently not supported» on this system"},
			{qemu, "hw/vfio", marked, qemuVFIO + "«failed to open /dev/vfio/vfio»: No such file or directory"},
		},
		meaning: "the host cannot pass PCI devices through",
		causes: "an IOMMU that is off in the firmware or on the kernel's command line, " +
			"or VFIO modules that are not loaded",
		advice:  "check the host",
		command: checkHost,
	},
	{
		lines: signatures{
			{libvirt, "src/util/virpci.c", `PCI device \S+ is in use by driver`,
				"error: Requested operation is not valid: " +
					"PCI device 0000:17:00.0 is in use by driver QEMU, domain gpu0"},
			{qemu, "hw/vfio", `/dev/vfio/\d+'?: Device or resource busy`,
				qemuVFIO + "failed to open /dev/vfio/14: Device or resource busy"},
		},
		meaning: "a device is already in use",
		causes:  "another guest that has the device, or another of its IOMMU group",
		advice:  "stop that guest, or leave the device out; see which ones run",
		command: "virsh list",
	},
	{
		lines: signatures{
			{qemu, "hw/vfio", `/dev/vfio/\d+'?: (?:No such file|Permission denied|Operation not permitted)`,
				qemuVFIO + "failed to open /dev/vfio/14: Permission denied"},
		},
		meaning: "QEMU could not open a device's VFIO group",
		causes:  "a device that is not bound to vfio-pci, or permissions, AppArmor or SELinux that keep QEMU from it",
		advice:  "pass it as a <hostdev> with managed='yes', so that libvirt sees to both; check the host",
		command: checkHost,
	},
	{
		lines: signatures{
			{libvirt, "src/util/virpci.c", marked,
				"error: Device 0000:17:00.0 «not found: could not access /sys/bus/pci/»devices/0000:17:00.0/config"},
			{qemu, "hw/vfio/pci.c", marked, qemuVFIO + "«no such host device»: No such file or directory"},
		},
		meaning: "the domain names a device that the host lacks",
		causes: "addresses that moved with a change of firmware or cards, " +
			"or virtual functions not made again since a reboot",
		advice:  "compare the domain's addresses with the host's",
		command: "lspci -D",
	},
	{
		lines: signatures{
			{libvirt, "src/util/virpci.c", marked,
				"error: internal error: «Unknown PCI header type '127'» for device '0000:17:00.0'"},
			{libvirt, "src/util/virpci.c", marked, "error: «Unable to reset PCI device» 0000:17:00.0: no FLR"},
			{linux, "drivers/pci/pci.c", `not ready \d+ms after [\w >-]+; giving up`,
				"[ 643.667069] vfio-pci 0000:17:00.0: not ready 65535ms after FLR; giving up"},
		},
		meaning: "a device could not be reset, or no longer answers",
		causes:  "a device whose reset does not work, or that has lost its link or power",
		advice: "power the host off and on; if it happens again, " +
			"try another method in the device's reset_method in sysfs",
	},
	{
		lines: signatures{
			{qemu, "hw/vfio", `dma_map\([^)]*\) = -12\b`,
				"vfio_container_dma_map(0x55d0, 0x100000000, 0x80000000, 0x7f10) = -12 (Cannot allocate memory)"},
			{qemu, "hw/vfio", `VFIO_MAP_DMA(?: failed)?: (?:-12\b|Cannot allocate memory)`,
				"qemu-system-x86_64: VFIO_MAP_DMA failed: Cannot allocate memory"},
			{linux, "drivers/vfio/vfio_iommu_type1.c", `RLIMIT_MEMLOCK \(\d+\) exceeded`,
				"[ 88.100000] vfio_pin_pages_remote: RLIMIT_MEMLOCK (65536) exceeded"},
			{libvirt, "src/util/virprocess.c", marked,
				"error: «cannot limit locked memory» of process 4100 to 69793218560: Operation not permitted"},
		},
		meaning: "the guest's memory could not be locked for its devices",
		causes: "a memlock limit or <hard_limit> below the guest's memory, a guest IOMMU, " +
			"with which each device counts it again, or too little free memory",
		advice: "raise or remove the limit; 'vmtopo audit' on the domain checks its memory against the host's",
	},
	{
		lines: signatures{
			{qemu, "softmmu/physmem.c", marked,
				"qemu-system-x86_64: «unable to map backing store for guest RAM»: Cannot allocate memory"},
			{qemu, "util/oslib-posix.c", marked,
				"qemu-system-x86_64: qemu_prealloc_mem: «preallocating memory failed»: Bad address"},
			{qemu, "softmmu/physmem.c", marked,
				"qemu-system-x86_64: «cannot set up guest memory» 'pc.ram': Cannot allocate memory"},
			{qemu, "backends/hostmem.c", marked,
				"qemu-system-x86_64: «cannot bind memory to host NUMA nodes»: Invalid argument"},
			{libvirt, "src/qemu/qemu_conf.c", marked,
				"error: internal error: «hugetlbfs filesystem is not mounted» or disabled by administrator config"},
			{libvirt, "src/qemu/qemu_conf.c", marked,
				"error: internal error: «Unable to find any usable hugetlbfs mount» for 1048576 KiB"},
		},
		meaning: "the host could not provide the guest's memory",
		causes: "too little memory or too few huge pages on the nodes that the guest is bound to, " +
			"or no hugetlbfs mount for their size",
		advice: "'vmtopo audit' on the domain compares each cell with its node, " +
			"and 'vmtopo prepare' reserves the pages",
	},
	{
		lines: signatures{
			{qemu, "util/thread-context.c", marked, "qemu-system-x86_64: «The nodes select no CPUs»"},
		},
		meaning: "QEMU found no CPUs on the nodes that the guest's memory is bound to",
		causes: "libvirt's AppArmor profile, where it denies /sys/devices/system/node/*/cpumap, " +
			"or nodes that have no CPUs",
		advice:  "add the rule that the profile lacks",
		command: "vmtopo prepare DOMAIN --apply",
	},
	{
		lines: signatures{
			{qemu, "util/memfd.c", `failed to resize memfd to \d+: Permission denied`,
				"qemu-system-x86_64: failed to resize memfd to 1073741824: Permission denied"},
		},
		meaning: "QEMU was not allowed to size the memfd that holds the guest's memory",
		causes:  "libvirt's AppArmor profile, which denies a memfd of hugepages",
		advice:  "generate the domain again with --hugetlbfs, and then make its mount",
		command: "vmtopo prepare DOMAIN --apply",
	},
	{
		lines: signatures{
			{qemu, "hw/i386/pc.c", marked,
				"qemu-system-x86_64: Address space limit 0xffffffffff < 0x1107fffffff «phys-bits too low» (40)"},
		},
		meaning: "the guest's memory and 64-bit window do not fit its CPU's addresses",
		causes:  "QEMU's default of 40 address bits",
		advice:  "add <maxphysaddr mode='passthrough'/> to the domain's <cpu>",
	},
	{
		lines: signatures{
			{linux, "drivers/vfio/vfio_iommu_type1.c", marked,
				"[ 88.100000] vfio_iommu_type1_attach_group: «No interrupt remapping support».  " +
					"Use the module param"},
		},
		meaning: "VFIO refused a device, because the host does not remap interrupts",
		causes:  "interrupt remapping turned off in the firmware or by intremap=off",
		advice:  "turn it on; check the host",
		command: checkHost,
	},
	{
		lines: signatures{
			{linux, "drivers/iommu/iommu.c", marked,
				"[ 88.100000] vfio-pci 0000:17:00.0: " +
					"«Firmware has requested this device have a 1:1 IOMMU mapping», rejecting"},
		},
		meaning: "Linux refused to pass a device through, because the firmware reserves memory for it",
		causes:  "a management feature of the firmware that uses the device (an RMRR on Intel, an IVMD on AMD)",
		advice:  "update the firmware, or turn that feature off for the device's slot",
	},
	{
		lines: signatures{
			{linux, "drivers/pci/pci.c", `vfio[-_]pci \S+ BAR \d: can't reserve`,
				"[ 88.100000] vfio-pci 0000:17:00.0: BAR 1: can't reserve [mem 0x6000000000-0x600fffffff 64bit pref]"},
		},
		meaning: "something on the host holds a BAR of a passed device",
		causes:  "the host's console, whose frame buffer is on that GPU",
		advice:  "give the host another display; see who holds the range",
		command: "sudo cat /proc/iomem",
	},
	{
		lines: signatures{
			{libvirt, "src/storage_file/storage_source.c", `Cannot access (?:storage|backing) file`,
				"error: Cannot access storage file '/images/gpu0.qcow2': No such file or directory"},
		},
		meaning: "libvirt could not open a disk of the guest",
		causes:  "an image that is not at that path on this host, or a folder above it that QEMU's user may not enter",
		advice:  "put the image there and let QEMU's user reach it, or correct the domain's <disk>",
	},
	{
		lines: signatures{
			{libvirt, "src/network/bridge_driver.c", `network '[^']+' is not active`,
				"error: Requested operation is not valid: network 'default' is not active"},
			{libvirt, "src/network/bridge_driver.c", marked,
				"error: Network not found: «no network with matching name» 'default'"},
		},
		meaning: "a libvirt network that the guest uses is not running",
		causes:  "a network that does not start with the host, or that is not defined on this one",
		advice:  "start it with 'virsh net-start'; see the networks' state",
		command: "virsh net-list --all",
	},
	{
		lines: signatures{
			{qemu, "accel/kvm/kvm-all.c", marked, "«KVM internal error. Suberror»: 1"},
			{qemu, "target/i386/kvm/kvm.c", marked, "«KVM: entry failed, hardware error» 0x80000021"},
		},
		meaning: "KVM could not go on running a vCPU, so the guest stopped",
		causes: "a guest that ran code from device memory or a ROM, a CPU feature that the host lacks, " +
			"or a fault of nested virtualization",
		advice:  readHostLog,
		command: readDmesg,
	},
	{
		weight: warning,
		lines: signatures{
			{qemu, "hw/vfio", `dma_map\([^)]*\) = -(?:14|22)\b`,
				"qemu-system-x86_64: vfio_dma_map(0x55d0, 0x380000000000, " +
					"0x10000000, 0x7f10) = -22 (Invalid argument)"},
		},
		meaning: "QEMU could not map a range for DMA; if it is a BAR, the guest runs, " +
			"but other devices cannot reach that BAR",
		causes: "a guest address beyond the width of the host's IOMMU or in a range that it reserves, " +
			"or a BAR that the host cannot map",
		advice: "'vmtopo audit' on the domain checks its 64-bit window and address bits",
	},
}

// startSymptoms say that a guest failed, and leave the reason to another line.
var startSymptoms = []failure{
	{
		weight: symptom,
		lines: signatures{
			{qemu, "hw/vfio", marked,
				qemuVFIO + "«failed to setup container for group» 14: Failed to set iommu for container: " +
					"Operation not permitted"},
			{qemu, "hw/vfio", marked, "qemu: hardware error: vfio: «DMA mapping failed, unable to continue»"},
		},
		meaning: "QEMU could not set up the IOMMU for a device",
		causes:  "a refusal by the host's kernel, or guest memory at addresses that the IOMMU cannot map",
		advice:  readHostLog,
		command: readDmesg,
	},
	{
		weight: symptom,
		lines: signatures{
			{libvirt, "src/qemu/qemu_process.c", `shutting down, reason=(?:failed|crashed)`,
				"2026-01-05 10:00:00.000+0000: shutting down, reason=failed"},
		},
		meaning: "QEMU failed or crashed, for a reason that vmtopo does not recognise",
		causes:  "those that the lines before this one name or, if there are none, a signal that killed QEMU",
		advice:  readHostLog,
		command: readDmesg,
	},
	{
		// virsh gives the reason on the next line.
		weight: symptom,
		given:  signatures{virshFailed},
		lines: signatures{
			{libvirt, "tools/vsh.c", marked, "«error: »Cannot get interface MTU on 'br0': No such device"},
		},
		meaning: "a guest failed to start, for a reason that vmtopo does not recognise",
		causes:  "those that the quoted error names",
		advice:  "if it does not say enough, " + wantStartLogs,
	},
	{
		weight: symptom,
		lines: signatures{
			{libvirt, "src/qemu/qemu_process.c", marked,
				"error: internal error: «process exited while connecting to monitor»"},
			{libvirt, "src/qemu/qemu_monitor.c", marked,
				"error: internal error: qemu «unexpectedly closed the monitor»"},
			virshFailed,
		},
		meaning: "a guest failed to start or crashed, for a reason that vmtopo does not recognise",
		causes:  "those that the lines around this one name",
		advice:  wantStartLogs,
	},
}
