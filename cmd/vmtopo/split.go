package main

import (
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/urfave/cli/v2"

	"github.com/vmtopo/vmtopo/internal/app/planning"
	"github.com/vmtopo/vmtopo/internal/app/split"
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
			&cli.StringFlag{Name: "sizes", Usage: "make guests with so many GPUs each, by a `LIST` such as 4,2,1,1"},
			&cli.BoolFlag{Name: "no-nvlink", Usage: "split a host with NVSwitches without a partition list, and so without NVLink"},
			formatFlag("text", "json"),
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
	changed, left, err := split.Write(inputs, guests)
	if err != nil {
		return err
	}
	notes := slices.Concat(inputs.Notes, split.Notes(guests), left)
	printNotes(c, notes)
	fmt.Fprint(c.App.ErrWriter, split.Summary(inputs.Host, guests))
	if c.String("format") != "json" {
		return nil
	}
	text, err := split.JSON(inputs, guests, changed, notes)
	if err == nil {
		_, err = c.App.Writer.Write(text)
	}
	return err
}

func splitRequest(c *cli.Context, inputs *planning.Inputs) (split.Request, error) {
	req := split.Request{Spec: inputs.Spec, Tenants: inputs.Tenants, QEMU: inputs.QEMU, Guests: c.Int("guests"), NoNVLink: c.Bool("no-nvlink")}
	switch {
	case c.IsSet("guests") && c.IsSet("sizes"):
		return req, errors.New("--guests and --sizes exclude each other; give one")
	case !c.IsSet("guests") && !c.IsSet("sizes") || inputs.OutDir == "":
		return req, errors.New("split needs --guests N or --sizes LIST, and --out-dir DIR")
	case req.NoNVLink && inputs.Partitions != nil:
		return req, errors.New("--partitions and --no-nvlink exclude each other; give one")
	case inputs.MAC != "" && (req.Guests > 1 || strings.Contains(c.String("sizes"), ",")):
		return req, errors.New("--mac would give every guest the same address; " +
			"leave it out, or give a --base with {n} in its <mac>")
	case !c.IsSet("sizes"):
		return req, nil
	}
	for item := range strings.SplitSeq(c.String("sizes"), ",") {
		size, err := strconv.Atoi(strings.TrimSpace(item))
		if err != nil {
			return req, fmt.Errorf("--sizes %q: give each guest's number of GPUs, as in 4,2,1,1", c.String("sizes"))
		}
		req.Sizes = append(req.Sizes, size)
	}
	return req, nil
}
