package finding

// Refusal is a failure of this check that keeps a command from changing anything.
func (id ID) Refusal(subject, observed string, remedy Remedy) Finding {
	return Finding{ID: id, Status: Fail, Subject: subject, Observed: observed, Remedy: remedy}
}

func listed(list string, id ID, text string) ID { return declare(id, Entry{}, row(list, text)) }

// What keeps a host from being readied for a guest, beyond the faults that check finds.
var (
	DeviceBusy = listed("prepare", "device.busy",
		"a process, such as `nvidia-persistenced`, Fabric Manager or `opensm`, holds a device")
	ACSExposure = listed("prepare", "acs.exposure",
		"Direct Translated would expose devices that are not the guest's")
	ACSConflict = listed("prepare", "acs.conflict",
		"one prepared domain needs Direct Translated on a port, and another needs it off")
	PrepareUnfinished = listed("prepare", "prepare.unfinished", "a run for another domain stopped half way")
	PrepareRunning    = listed("prepare", "prepare.running", "the guest runs, and its changes are to be undone")
	UnitName          = listed("prepare", "unit.name", "for `up`: the domain's name cannot be part of a unit's")
	UnitProgram       = listed("prepare", "unit.program",
		"for `up`: vmtopo is not installed at a path that a unit can name")
	DiskAccess = listed("prepare", "disk.access",
		"for `up`: QEMU could not open a disk or its backing file, or the host itself uses it")
	SeedMAC = listed("prepare", "seed.mac",
		"for `up`: `--network-config` matches a virtual interface that the guest lacks")
)

// What define warns of, and what keeps up or down from changing anything.
var (
	DefinePassword  = listed("define", "define.password", "a display loses its password")
	DefineInterface = listed("define", "define.interface",
		"an interface has a new PCI address, so the guest may rename it")
	DefineUnvalidated = listed("define", "define.unvalidated",
		"a dry run could not make one of [its checks](#what-a-dry-run-validates)")
	UpPlan   = listed("up", "up.plan", "the planner refuses the guest, and no other finding says why")
	UpTenant = listed("up", "up.tenant",
		"another guest has one of the devices from `up`, or has a disk that the two cannot share")
	UpReuse = listed("up", "up.reuse",
		"a new guest would be [built on an old one](#a-name-that-is-used-again) of the same name")
	UpState   = listed("up", "up.state", "the guest runs and needs a restart, or is paused")
	UpMedium  = listed("up", "up.medium", "the guest has nothing to boot from")
	UpAccess  = listed("up", "up.access", "the guest has no agent's channel, and `--ssh` is not given")
	UpNetwork = listed("up", "up.network",
		"a network or bridge is missing or not started, or with `--autostart` does not start with the host")
	UpKVM       = listed("up", "up.kvm", "libvirt offers no KVM")
	UpAutostart = listed("up", "up.autostart", "`--autostart` is given on a host without systemd")
)
