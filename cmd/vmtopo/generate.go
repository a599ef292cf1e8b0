package main

import (
	"errors"
	"fmt"
	"slices"

	"github.com/urfave/cli/v2"

	"github.com/vmtopo/vmtopo/internal/app/planning"
	"github.com/vmtopo/vmtopo/internal/base/exit"
	"github.com/vmtopo/vmtopo/internal/plan"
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
	inputs, err := planning.Gather(c.Context, planRequest(c))
	if err != nil {
		return err
	}
	domain, err := inputs.Plan()
	// -o may name the --base file, to update it in place, so that is not among the inputs.
	if err := errors.Join(err, checkOutput(c, append(inputs.Paths(), c.String("spec"))...)); err != nil {
		return err
	}
	if inputs.OutDir != "" && !c.IsSet("output") {
		err = inputs.Write(domain)
	} else {
		err = write(c, c.String("output"), domain.XML, inputs.DomainMode())
	}
	if err != nil {
		return err
	}
	printNotes(c, slices.Concat(inputs.Notes, domain.Notes.Texts()))
	fmt.Fprint(c.App.ErrWriter, plan.Summary(inputs.Host, domain.Layout))
	return nil
}
