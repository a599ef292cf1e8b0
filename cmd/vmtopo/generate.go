package main

import (
	"errors"
	"fmt"
	"slices"

	"github.com/urfave/cli/v2"

	"github.com/vmtopo/vmtopo/internal/app/planning"
	"github.com/vmtopo/vmtopo/internal/base/atomicfile"
	"github.com/vmtopo/vmtopo/internal/base/exit"
)

func generateCommand() *cli.Command {
	return &cli.Command{
		Name:   "generate",
		Usage:  "write the libvirt domain that reproduces a host's layout",
		Flags:  append(planFlags(), outputFlag()),
		Action: generate,
	}
}

func generate(c *cli.Context) error {
	if err := wantArgs(c, 0, 0); err != nil {
		return err
	}
	if c.IsSet("output") && c.IsSet("out-dir") {
		return exit.Inputf("-o and --out-dir exclude each other; give one")
	}
	request := planRequest(c)
	request.Skim = true
	inputs, err := planning.Gather(c.Context, request)
	if err != nil {
		return err
	}
	plan, err := inputs.Plan(c.Context)
	// The base is not among them: -o may bring it up to date in place.
	if err := errors.Join(err, checkOutput(c, append(inputs.Paths(), c.String("spec"))...)); err != nil {
		return err
	}
	if inputs.OutDir != "" && !c.IsSet("output") {
		var files []atomicfile.File
		if files, err = inputs.Files(plan); err == nil {
			err = atomicfile.WriteAll(inputs.OutDir, files)
		}
	} else {
		err = write(c, c.String("output"), plan.DomainXML(), inputs.DomainMode())
	}
	if err != nil {
		return err
	}
	printNotes(c, slices.Concat(inputs.Notes, plan.Notes()))
	fmt.Fprint(c.App.ErrWriter, plan.Summary())
	return nil
}
