package main

import (
	"errors"
	"fmt"

	"github.com/urfave/cli/v2"

	"github.com/vmtopo/vmtopo/internal/app"
	"github.com/vmtopo/vmtopo/internal/base/progress"
	"github.com/vmtopo/vmtopo/internal/hostprep"
)

func prepareCommand() *cli.Command {
	return &cli.Command{
		Name:      "prepare",
		Usage:     "ready a host for a domain: hugepages, ACS and vfio-pci",
		ArgsUsage: "[FILE|NAME]",
		Description: "It prints the changes, and makes none unless told to. Without a domain, it prepares\n" +
			"for the one that generate would write with the same flags.",
		Flags: append([]cli.Flag{
			applyFlag(),
			&cli.BoolFlag{Name: "revert", Usage: "undo what --apply changed for this domain"},
			&cli.BoolFlag{
				Name:  "verify",
				Usage: "only say whether the guest may start now; the libvirt hook runs this",
			},
			sharedSwitchFlag(),
			&cli.StringFlag{
				Name:  "out-dir",
				Usage: "write a systemd unit that applies the changes at boot, and its libvirt hook, into `DIR`",
			},
			&cli.StringFlag{
				Name:  "fingerprint",
				Usage: "stop unless the hardware has this `DIGEST`; the unit and the hook pass it",
			},
			&cli.StringFlag{
				Name:  "only",
				Usage: "change one `PART` alone, as the units early in a boot do: overrides or drivers",
			},
			formatFlag("text", "json"), verboseFlag(),
		}, planFlags("out-dir")...),
		Action: runPrepare,
	}
}

func applyFlag() cli.Flag { return &cli.BoolFlag{Name: "apply", Usage: "make the changes"} }

func sharedSwitchFlag() cli.Flag {
	return &cli.BoolFlag{
		Name:  "allow-shared-switch",
		Usage: "let a NIC reach devices on its switch that are not the guest's, past the IOMMU",
	}
}

func runPrepare(c *cli.Context) error {
	if err := wantArgs(c, 0, 1); err != nil {
		return err
	}
	ctx, stop := interruptible(c)
	defer stop()
	result, err := app.Prepare(ctx, app.PrepareRequest{
		Options: hostprep.Options{
			AllowSharedSwitch: c.Bool("allow-shared-switch"),
			Fingerprint:       c.String("fingerprint"),
			Only:              hostprep.Part(c.String("only")),
		},
		Domain: c.Args().First(), Plan: planRequest(c), OutDir: c.String("out-dir"),
		Apply: c.Bool("apply"), Revert: c.Bool("revert"), Verify: c.Bool("verify"),
	}, progress.To(c.App.ErrWriter))
	if result == nil {
		return err
	}
	if c.String("format") != "json" {
		err = errors.Join(err, emit(c, result.Text()))
	}
	fmt.Fprint(c.App.ErrWriter, result.LeftToDo(c.Bool("verbose")))
	return emitOutcome(c, result, err)
}
