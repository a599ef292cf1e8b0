package main

import (
	"errors"
	"fmt"
	"os"

	"github.com/urfave/cli/v2"

	"github.com/vmtopo/vmtopo/hostscan"
	"github.com/vmtopo/vmtopo/internal/app/planning"
	"github.com/vmtopo/vmtopo/internal/app/prepare"
	"github.com/vmtopo/vmtopo/internal/app/prepare/bootunit"
	"github.com/vmtopo/vmtopo/internal/base/atomicfile"
	"github.com/vmtopo/vmtopo/internal/base/exit"
	"github.com/vmtopo/vmtopo/internal/check/hostcheck"
	"github.com/vmtopo/vmtopo/internal/libvirt"
	"github.com/vmtopo/vmtopo/internal/plan"
)

var thisMachine = prepare.Machine{Kernel: prepare.Live{}, Store: prepare.Dir(prepare.StateDir)}

func prepareCommand() *cli.Command {
	return &cli.Command{
		Name:      "prepare",
		Usage:     "ready a host for a domain: hugepages, ACS and vfio-pci",
		ArgsUsage: "[DOMAIN.xml]",
		Description: "It prints the changes, and makes none unless told to. Without a domain, it prepares for the one\n" +
			"that generate would write with the same flags.",
		Flags: append([]cli.Flag{
			&cli.BoolFlag{Name: "apply", Usage: "make the changes"},
			&cli.BoolFlag{Name: "revert", Usage: "undo what --apply changed for this domain"},
			&cli.BoolFlag{Name: "allow-shared-switch", Usage: "let a NIC reach devices on its switch that are not the guest's, past the IOMMU"},
			&cli.StringFlag{Name: "out-dir", Usage: "write a systemd unit that applies the changes at boot, and its libvirt hook, into `DIR`"},
			&cli.StringFlag{Name: "fingerprint", Usage: "stop unless the hardware has this `DIGEST`; the unit passes it"},
		}, planFlags("out-dir")...),
		Action: runPrepare,
	}
}

func runPrepare(c *cli.Context) error {
	if err := wantArgs(c, 0, 1); err != nil {
		return err
	}
	if c.Bool("revert") && (c.Bool("apply") || c.IsSet("out-dir")) {
		return exit.Inputf("--revert goes with neither --apply nor --out-dir; give one")
	}
	opts := prepare.Options{
		AllowSharedSwitch: c.Bool("allow-shared-switch"), Fingerprint: c.String("fingerprint"), Results: c.App.Writer, Notes: c.App.ErrWriter,
	}
	ctx, stop := interruptible(c)
	defer stop()
	if c.Bool("revert") {
		name, from, err := planning.Identify(c.Args().First(), planRequest(c))
		if err != nil {
			return err
		}
		if err := mayChange(from); err != nil {
			return err
		}
		return thisMachine.Revert(ctx, name, opts)
	}
	in, domain, err := planning.OpenDomain(ctx, c.Args().First(), planRequest(c))
	if err != nil {
		return err
	}
	switch {
	case c.Bool("apply"):
		if err = mayChange(in.From); err == nil {
			err = thisMachine.Apply(ctx, domain.Guest, opts)
		}
	case in.From == "":
		err = prepare.Preview(in.Host, domain.Guest, &thisMachine, opts)
	default:
		err = prepare.Preview(in.Host, domain.Guest, nil, opts)
	}
	if err := printProblems(c, "prepare leaves these to you", hostcheck.BeyondPrepare(in.Host, domain.Guest)); err != nil {
		return err
	}
	if err != nil || c.String("out-dir") == "" {
		return err
	}
	return writeBootUnit(c, in.Host, domain)
}

func mayChange(from string) error {
	if from != "" {
		return exit.Inputf("only this machine can be changed, and --from names another; run prepare on that host")
	}
	if os.Geteuid() != 0 {
		return errors.New("changing the host takes root")
	}
	return nil
}

func writeBootUnit(c *cli.Context, h *hostscan.Host, domain *libvirt.Domain) error {
	program, err := os.Executable()
	if err != nil {
		return err
	}
	boot := bootunit.Boot{
		Name: domain.Name, DomainXML: domain.XML, Program: program,
		Fingerprint: plan.Fingerprint(h, domain.Addresses()), AllowSharedSwitch: c.Bool("allow-shared-switch"),
	}
	files, err := boot.Files()
	if err == nil {
		err = atomicfile.WriteAll(c.String("out-dir"), files)
	}
	if err == nil {
		fmt.Fprintf(c.App.ErrWriter, "To ready the host at every boot, run as root:\n\n%s", boot.InstallCommands(c.String("out-dir")))
	}
	return err
}
