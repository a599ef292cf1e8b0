package finding

// What define warns of, and what keeps up or down from changing anything.
var (
	DefinePassword = declare("define.password", Entry{},
		row("define", "a display loses its password"),
	)
	DefineInterface = declare("define.interface", Entry{},
		row("define", "an interface has a new PCI address, so the guest may rename it"),
	)
	DefineUnvalidated = declare("define.unvalidated", Entry{},
		row("define", "a dry run could not make one of [its checks](#what-a-dry-run-validates)"),
	)
	UpPlan = declare("up.plan", Entry{},
		row("up", "the planner refuses the guest, and no other finding says why"),
	)
	UpTenant = declare("up.tenant", Entry{},
		row("up", "`up` has given one of the devices to another guest"),
	)
	UpState = declare("up.state", Entry{},
		row("up", "the guest runs and needs a restart, or is paused"),
	)
	UpMedium = declare("up.medium", Entry{},
		row("up", "the guest has nothing to boot from"),
	)
	UpAccess = declare("up.access", Entry{},
		row("up", "the guest has no agent's channel, and `--ssh` is not given"),
	)
	UpNetwork = declare("up.network", Entry{},
		row("up", "a network or bridge is missing or not started, or with `--autostart` does not start with the host"),
	)
	UpKVM = declare("up.kvm", Entry{},
		row("up", "libvirt offers no KVM"),
	)
	UpAutostart = declare("up.autostart", Entry{},
		row("up", "`--autostart` is given on a host without systemd"),
	)
)
