package finding

// Refusal is a failure of this check that keeps a command from changing anything.
func (id ID) Refusal(subject, observed string, remedy Remedy) Finding {
	return Finding{ID: id, Status: Fail, Subject: subject, Observed: observed, Remedy: remedy}
}

// What keeps a host from being readied for a guest, beyond the faults that check finds.
var (
	DeviceBusy = declare("device.busy", Entry{},
		row("prepare", "a process, such as `nvidia-persistenced`, Fabric Manager or `opensm`, holds a device"),
	)
	ACSExposure = declare("acs.exposure", Entry{},
		row("prepare", "Direct Translated would expose devices that are not the guest's"),
	)
	ACSConflict = declare("acs.conflict", Entry{},
		row("prepare", "one prepared domain needs Direct Translated on a port, and another needs it off"),
	)
	PrepareUnfinished = declare("prepare.unfinished", Entry{},
		row("prepare", "a run for another domain stopped half way"),
	)
	PrepareRunning = declare("prepare.running", Entry{},
		row("prepare", "the guest runs, and its changes are to be undone"),
	)
	UnitName = declare("unit.name", Entry{},
		row("prepare", "for `up`: the domain's name cannot be part of a unit's"),
	)
	UnitProgram = declare("unit.program", Entry{},
		row("prepare", "for `up`: vmtopo is not installed at a path that a unit can name"),
	)
	DiskAccess = declare("disk.access", Entry{},
		row("prepare", "for `up`: QEMU could not open a disk or its backing file, or the host itself uses it"),
	)
	SeedMAC = declare("seed.mac", Entry{},
		row("prepare", "for `up`: `--network-config` matches a virtual interface that the guest lacks"),
	)
)
