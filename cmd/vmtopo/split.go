package main

import (
	"errors"
	"fmt"
	"slices"

	"github.com/urfave/cli/v2"

	"github.com/vmtopo/vmtopo/internal/app/planning"
	"github.com/vmtopo/vmtopo/internal/app/split"
	"github.com/vmtopo/vmtopo/internal/app/split/partitions"
	"github.com/vmtopo/vmtopo/internal/base/exit"
)

func splitCommand() *cli.Command {
	return &cli.Command{
		Name:  "split",
		Usage: "divide a host into several guests, along its switches and nodes",
		Description: "Each guest gets a folder in --out-dir. The devices chosen are divided; the other flags hold for each\n" +
			"guest, and {n} in a name or path stands for its number, from 0.",
		Flags: append([]cli.Flag{
			&cli.IntFlag{Name: "guests", Usage: "make `N` guests", DefaultText: "none"},
			&cli.StringFlag{Name: "partitions", Usage: "group the GPUs by Fabric Manager's list in `FILE`, from 'fmpm -l'"},
			&cli.StringFlag{Name: "module-ids", Usage: "take the GPUs' module ids from `FILE`, from 'nvidia-smi -q', where that list has no addresses"},
			&cli.BoolFlag{Name: "no-nvlink", Usage: "split a host with NVSwitches without a partition list, and so without NVLink"},
		}, planFlags()...),
		Action: runSplit,
	}
}

func runSplit(c *cli.Context) error {
	if err := wantArgs(c, 0, 0); err != nil {
		return err
	}
	inputs, err := planning.Gather(c.Context, planRequest(c))
	if err != nil {
		return err
	}
	req, err := splitRequest(c, inputs)
	if err != nil {
		return exit.Input(errors.Join(inputs.Problems(), err))
	}
	guests, err := split.Plan(inputs.Host, req)
	if err = errors.Join(inputs.Problems(), err); err != nil {
		return exit.Input(err)
	}
	left, err := split.Write(inputs, guests)
	if err != nil {
		return err
	}
	printNotes(c, slices.Concat(inputs.Notes, split.Notes(guests), left))
	fmt.Fprint(c.App.ErrWriter, split.Summary(inputs.Host, guests))
	return nil
}

func splitRequest(c *cli.Context, inputs *planning.Inputs) (split.Request, error) {
	req := split.Request{Spec: inputs.Spec, Guests: c.Int("guests"), NoNVLink: c.Bool("no-nvlink")}
	switch {
	case !c.IsSet("guests") || inputs.OutDir == "":
		return req, errors.New("split needs --guests N and --out-dir DIR")
	case !c.IsSet("partitions"):
		return req, nil
	case req.NoNVLink:
		return req, errors.New("--partitions and --no-nvlink exclude each other; give one")
	}
	var err error
	if req.Partitions, err = partitions.Load(c.String("partitions"), c.String("module-ids"), c.App.Reader); err != nil {
		return req, fmt.Errorf("--partitions: %w", err)
	}
	return req, nil
}
