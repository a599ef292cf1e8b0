package main

import (
	"errors"
	"fmt"

	"github.com/urfave/cli/v2"

	"github.com/vmtopo/vmtopo/internal/app"
	"github.com/vmtopo/vmtopo/internal/base/atomicfile"
	"github.com/vmtopo/vmtopo/internal/base/exit"
	"github.com/vmtopo/vmtopo/internal/report"
)

func generateCommand() *cli.Command {
	return &cli.Command{
		Name:   "generate",
		Usage:  "write the libvirt domain that reproduces a host's layout",
		Flags:  append(planFlags(), formatFlag("xml", "json"), outputFlag()),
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
	req := planRequest(c)
	planned, err := app.Generate(c.Context, req)
	// -o may name the --base file, to update it in place, so that is not among the inputs.
	inputs := append(req.Paths(), req.SpecPath)
	wantsLayout := c.String("format") == "json"
	if wantsLayout {
		inputs = append(inputs, req.BasePath)
	}
	if err := errors.Join(err, checkOutput(c, inputs...)); err != nil {
		return err
	}
	toFolder := req.OutDir != "" && !c.IsSet("output")
	if toFolder {
		err = atomicfile.WriteAll(req.OutDir, planned.Files)
	}
	switch domain := planned.Files[0]; {
	case err != nil:
	case wantsLayout:
		err = emitJSON(c, report.Layout{Header: report.HeaderFor("generate"), Layout: planned.Layout})
	case !toFolder:
		err = write(c, c.String("output"), domain.Data, domain.Mode)
	}
	if err != nil {
		return err
	}
	printNotes(c, planned.Notes)
	fmt.Fprint(c.App.ErrWriter, planned.Summary)
	return nil
}
