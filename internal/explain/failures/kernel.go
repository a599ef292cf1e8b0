package failures

const (
	nvPCI          = "kernel-open/nvidia/nv-pci.c"
	kernelRC       = "src/nvidia/src/kernel/gpu/rc/kernel_rc.c"
	nvswitchErrors = "src/common/nvswitch/kernel/inc/error_nvswitch.h"
	intelIOMMU     = "drivers/iommu/intel/dmar.c"
	amdIOMMU       = "drivers/iommu/amd/iommu.c"

	smallWindow = "a guest's 64-bit window that is too small for the BARs, " +
		"or on bare metal firmware with Above 4G Decoding off"
	resizeWindow = "for a guest, 'vmtopo audit' on its domain checks the window, and 'vmtopo generate --base' sizes it"
)

// amdFault is a page fault, in AMD's IOMMU, of a device that has this driver.
type amdFault string

func (f amdFault) signatures() signatures {
	driver := string(f)
	return signatures{{linux, amdIOMMU, driver + ` \S+ AMD-Vi: Event logged \[IO_PAGE_FAULT`,
		"[ 408.368677] " + driver + " 0000:c1:00.0: " +
			"AMD-Vi: Event logged [IO_PAGE_FAULT domain=0x002f address=0x24d08000]"}}
}

// probeFailed is Linux's message, in the old and the new wording, that this driver gave up on a device.
type probeFailed string

func (p probeFailed) signatures() signatures {
	driver := string(p)
	return signatures{
		{linux, "drivers/base/dd.c", driver + `: probe of \S+ failed with error`,
			"[ 100.100000] " + driver + ": probe of 0000:18:00.0 failed with error -110"},
		{linux, "drivers/base/dd.c", `probe with driver ` + driver + ` failed with error`,
			"[ 100.100000] " + driver + " 0000:18:00.0: probe with driver " + driver + " failed with error -110"},
	}
}

var barFailures = []failure{
	{
		lines: signatures{
			{nvidiaDriver, nvPCI, marked,
				"[    6.100000] «NVRM: This PCI I/O region assigned to your NVIDIA device is invalid»:"},
			{nvidiaDriver, nvPCI, `NVRM: BAR\d is \d+M @ 0x0+ `, "NVRM: BAR2 is 0M @ 0x0 (PCI:0000:01:00.0)"},
		},
		meaning: "the GPU driver found a BAR that has no address",
		causes:  smallWindow,
		advice:  resizeWindow,
	},
	{
		// Sound machines leave I/O BARs, ROMs, bridge windows and the BARs of virtual functions unassigned.
		lines: signatures{
			{linux, "drivers/pci/setup-res.c, in 6.1",
				`: BAR ([0-5]): (?:no space for|failed to assign) \[mem [^\]]*64bit`,
				"[    0.900000] pci 0000:01:00.0: BAR 2: no space for [mem size 0x2000000000 64bit pref]"},
			{linux, "drivers/pci/setup-res.c, in 6.12",
				`: BAR ([0-5]) \[mem [^\]]*64bit[^\]]*\]: (?:can't assign|failed to assign)`,
				"[    0.900000] pci 0000:01:00.0: BAR 2 [mem size 0x2000000000 64bit pref]: can't assign; no space"},
		},
		undoneBy: signatures{
			{linux, "drivers/pci/setup-res.c, in 6.1", `: BAR ([0-5]): assigned \[mem`,
				"[    0.910000] pci 0000:01:00.0: BAR 2: assigned [mem 0x6000000000-0x7fffffffff 64bit pref]"},
			{linux, "drivers/pci/setup-res.c, in 6.12", `: BAR ([0-5]) \[mem [^\]]*\]: (?:assigned|old value restored)`,
				"[    0.910000] pci 0000:01:00.0: BAR 2 [mem 0x6000000000-0x7fffffffff 64bit pref]: assigned"},
		},
		meaning: "Linux found no address for a 64-bit BAR, and no later line assigns it",
		causes:  smallWindow,
		advice:  resizeWindow,
	},
}

var kernelFailures = []failure{
	{
		lines: signatures{
			{nvidiaDriver, kernelRC, `NVRM: Xid \(\S+\): 79,`,
				"[ 900.100000] NVRM: Xid (PCI:0000:18:00): 79, pid=1234, GPU has fallen off the bus."},
			{nvidiaDriver, nvPCI, marked, "NVRM: «fallen off the bus and is not responding» to commands."},
		},
		meaning: "a GPU has fallen off the bus",
		causes:  "a fault of its PCIe link, power or cooling, or a reset that it did not come back from",
		advice:  "look for PCIe errors in the host's kernel log, then power the host off and on",
	},
	{
		lines: signatures{
			{nvidiaDriver, kernelRC, `NVRM: Xid \(\S+\): (?:48|64|74|95|119|120|140),`,
				"[ 900.100000] NVRM: Xid (PCI:0000:18:00): 119, pid=1234, Timeout waiting for RPC from GSP0!"},
		},
		meaning: "the GPU driver reported an error of a GPU's memory, NVLink or firmware",
		causes:  "faulty hardware, or for Xid 119 and 120 GPU firmware that hung",
		advice:  "reset the GPU, and look the number up in NVIDIA's list of Xid errors; save a report first",
		command: "sudo nvidia-bug-report.sh",
	},
	{
		weight: warning,
		lines: signatures{
			{nvidiaDriver, kernelRC, `NVRM: Xid \(\S+\): \d+,`,
				"[ 900.100000] NVRM: Xid (PCI:0000:18:00): 31, pid=1400, MMU Fault"},
		},
		meaning: "the GPU driver reported an Xid",
		causes:  "a fault in a program, for Xid 13, 31 and 43, or a program that was killed, for 45",
		advice:  "look the number up in NVIDIA's list of Xid errors",
	},
	{
		lines: signatures{
			{nvidiaDriver, nvswitchErrors, `SXid \(\S+\): \d+, Fatal`,
				"[ 900.100000] nvidia-nvswitch0: SXid (PCI:0000:05:00.0): 20034, Fatal, Link 30 LTSSM Fault Up"},
		},
		meaning: "an NVSwitch reported a fatal error",
		causes:  "a faulty NVLink or switch, or a GPU that was reset or lost while its links were up",
		advice:  "look the SXid up in NVIDIA's Fabric Manager guide, and reset the GPUs; save a report first",
		command: "sudo nvidia-bug-report.sh",
	},
	{
		weight: warning,
		lines: signatures{
			{nvidiaDriver, nvswitchErrors, `SXid \(\S+\): \d+, Non-fatal`,
				"[ 900.100000] nvidia-nvswitch0: SXid (PCI:0000:05:00.0): 20009, " +
					"Non-fatal, Link 28 RX Short Error Rate"},
		},
		meaning: "an NVSwitch reported an error that it survived",
		causes:  "a marginal NVLink, or a job that was killed while it used the fabric",
		advice:  "look the SXid up in NVIDIA's Fabric Manager guide",
	},
	{
		weight:   secondary,
		families: []family{probeFailed("mlx5_core")},
		lines: signatures{
			{linux, "drivers/net/ethernet/mellanox/mlx5/core/main.c",
				`mlx5_(?:init_one|load_one|pci_init) failed with error code`,
				"[ 100.000000] mlx5_core 0000:18:00.0: probe_one:1962:(pid 5): " +
					"mlx5_init_one failed with error code -110"},
		},
		meaning: "the NIC driver could not start a NIC",
		causes: "firmware that hung or was not reset, a BAR without an address, " +
			"or DMA or interrupts that do not arrive",
		advice:  "stop the guest and start it again, which resets the NIC; read the driver's earlier lines",
		command: "sudo dmesg | grep mlx5",
	},
	{
		weight: secondary,
		lines: signatures{
			{linux, "drivers/net/ethernet/mellanox/mlx5/core/health.c", marked,
				"[ 100.000000] mlx5_core 0000:18:00.0: poll_health:824:(pid 0): " +
					"«device's health compromised» - reached miss count"},
		},
		meaning: "a NIC's firmware stopped answering its driver",
		causes:  "a fault of the firmware, a NIC that overheated, or a reset of the NIC or of its parent function",
		advice:  "read the syndrome in the driver's next lines",
		command: "sudo dmesg | grep mlx5",
	},
	{
		weight:   secondary,
		families: []family{probeFailed("amdgpu")},
		lines: signatures{
			{linux, "drivers/gpu/drm/amd/amdgpu/amdgpu_kms.c", marked,
				"[ 100.000000] amdgpu 0000:0a:00.0: amdgpu: «Fatal error during GPU init»"},
		},
		meaning: "amdgpu could not start a GPU",
		causes:  "a GPU that was not reset, a BAR without an address, or missing firmware or video BIOS",
		advice:  "stop the guest and start it again, which resets the GPU; read the driver's earlier lines",
		command: "sudo dmesg | grep amdgpu",
	},
	{
		weight: secondary,
		lines: signatures{
			{linux, "kernel/panic.c", marked, "[ 100.000000] «Kernel panic - not syncing»: Fatal hardware error!"},
			{linux, "arch/x86/mm/fault.c", `BUG: (?:kernel NULL pointer dereference|unable to handle)`,
				"[ 100.000000] BUG: kernel NULL pointer dereference, address: 0000000000000008"},
			{linux, "lib/bug.c", marked, "[ 100.000000] «kernel BUG at »mm/slub.c:379!"},
		},
		meaning: "the kernel crashed",
		causes:  "the hardware error or the driver that the message and its call trace name",
		advice:  "read the lines around it, and for a hardware error the event log of the server's BMC",
	},
	{
		weight: secondary,
		lines: signatures{
			{nvidiaDriver, "src/nvidia/arch/nvalloc/unix/src/osinit.c", marked,
				"[  25.539150] NVRM: GPU 0000:01:00.0: «RmInitAdapter failed!» (0x22:0x56:894)"},
		},
		meaning: "the GPU driver could not start a GPU",
		causes: "a GPU that was not reset, a BAR without an address, missing firmware, " +
			"or a GPU that needs the open kernel module",
		advice: "read the NVRM lines before it; stop the guest and start it again, which resets the GPU",
	},
	{
		weight: warning,
		lines: signatures{
			{nvidiaDriver, "kernel-open/nvidia/nv.c", marked,
				"[   8.547549] «NVRM: The NVIDIA probe routine was not called» for 1 device(s)."},
		},
		meaning: "another driver has a GPU that NVIDIA's driver looked for",
		causes:  "nouveau, or on a host vfio-pci, which is as it should be",
		advice:  "see which driver has each GPU",
		command: "lspci -k -d 10de:",
	},
	{
		lines: signatures{
			// Bus 0 has the chipset's devices, which firmware often leaves active on sound machines.
			{linux, intelIOMMU, `DMAR: \[DMA [^\]]+\] Request device \[(?:0x)?(?:0[1-9a-f]|[1-9a-f][0-9a-f]):`,
				"[ 408.368677] DMAR: [DMA Write NO_PASID] Request device [3b:00.0] " +
					"fault addr 0x38000000 [fault reason 0x05]"},
		},
		families: []family{amdFault("vfio-pci"), amdFault("mlx5_core"), amdFault("nvidia"), amdFault("amdgpu")},
		meaning:  "the IOMMU blocked a device's DMA",
		causes: "peer-to-peer traffic that ACS sent to an IOMMU with no mapping for it, " +
			"or a driver that used memory it had unmapped",
		advice:  "read the IOMMU's mode, ACS and ATS on the host",
		command: checkHost,
	},
	{
		weight: warning,
		lines: signatures{
			{linux, intelIOMMU, `DMAR: \[DMA [^\]]+\] Request device`,
				"[   0.600000] DMAR: [DMA Read] Request device [00:14.0] fault addr 7b800000 [fault reason 06]"},
			{linux, amdIOMMU, `AMD-Vi: Event logged \[IO_PAGE_FAULT`,
				"[   8.311622] AMD-Vi: Event logged [IO_PAGE_FAULT device=04:00.0 domain=0x000e address=0x178c0]"},
		},
		meaning: "the IOMMU blocked DMA from a device that may have nothing to do with GPUs",
		causes:  "a device that the firmware left active, or a fault in its driver",
		advice:  "it matters if the device is a GPU or NIC; see which it is",
		command: "lspci",
	},
	{
		lines: signatures{
			{linux, "drivers/pci/pcie/aer.c", `PCIe Bus Error: severity=Uncorrect(?:ed|able) \(Fatal\)`,
				"[ 121.695825] pcieport 0000:00:03.1: PCIe Bus Error: " +
					"severity=Uncorrectable (Fatal), type=Transaction Layer"},
			{qemu, "hw/vfio/pci.c", marked,
				"vfio_err_notifier_handler(0000:17:00.0) " +
					"«Unrecoverable error detected. Please collect» any data possible"},
		},
		meaning: "a PCIe device or link had an error that it could not recover from",
		causes:  "a faulty card, riser or cable, or a device that went away during a reset",
		advice:  "read the links' state on the host",
		command: checkHost,
	},
	{
		weight: warning,
		lines: signatures{
			{linux, "drivers/pci/pcie/aer.c", `PCIe Bus Error: severity=Uncorrect(?:ed|able) \(Non-Fatal\)`,
				"[  50.947829] pcieport 0000:00:1b.0: PCIe Bus Error: " +
					"severity=Uncorrected (Non-Fatal), type=Transaction Layer"},
		},
		meaning: "a PCIe transaction was lost",
		causes:  "peer-to-peer traffic that ACS refused, or a request to a device that was being reset",
		advice:  "read the error's name in the lines after it; read ACS on the host",
		command: checkHost,
	},
	{
		lines: signatures{
			{linux, "mm/oom_kill.c", `Killed process \d+ \(qemu`,
				"[ 300.100000] Out of memory: Killed process 4100 (qemu-system-x86) total-vm:536870912kB"},
		},
		meaning: "the host ran out of memory and killed a guest",
		causes: "a cell larger than the free memory of its node, " +
			"since a guest with passed devices takes all of its memory at once",
		advice: "'vmtopo audit' on the domain compares each cell with its node",
	},
}

var kernelSymptoms = []failure{
	{
		weight: symptom,
		lines: signatures{
			{nvidiaDriver, "kernel-open/nvidia/nv.c", marked,
				"[    6.100100] «NVRM: The NVIDIA probe routine failed» for 1 device(s)."},
			{nvidiaDriver, "kernel-open/nvidia/nv.c", `NVRM: None of the NVIDIA [\w ]+ were initialized`,
				"[    6.100200] NVRM: None of the NVIDIA devices were initialized."},
		},
		meaning: "the GPU driver did not take a GPU",
		causes:  "those that the NVRM lines before it name, such as a driver that does not support the GPU",
		advice:  "read them",
		command: "sudo dmesg | grep NVRM",
	},
}

// kernelLogLines tell a kernel log without a known failure from a file of another kind.
var kernelLogLines = signatures{
	{linux, "init/main.c", `Linux version \d`, "[    0.000000] Linux version 6.12.0"},
	{linux, "drivers/pci", marked, "[    0.500000] «pci 0000:»00:00.0: [8086:29c0] type 00 class 0x060000"},
	{linux, "drivers/net/ethernet/mellanox", marked,
		"[    3.000000] «mlx5_core 0000:»06:00.0: firmware version: 28.39.1002"},
	{linux, "kernel/audit.c", marked, "[   70.000000] «audit: type=»1400 audit(1767607200.000:2)"},
	{nvidiaDriver, "kernel-open/nvidia/nv.c", marked,
		"[    6.000000] «NVRM: »loading NVIDIA UNIX x86_64 Kernel Module"},
}
