package main

import (
	"errors"

	"github.com/urfave/cli/v2"

	"github.com/vmtopo/vmtopo/internal/app"
	"github.com/vmtopo/vmtopo/internal/report"
)

func statusCommand() *cli.Command {
	return &cli.Command{
		Name:   "status",
		Usage:  "show who holds each GPU, NIC, core and hugepage, and what is free",
		Flags:  []cli.Flag{fromFlag(), connectFlag(), formatFlag("text", "json"), outputFlag()},
		Action: runStatus,
	}
}

func runStatus(c *cli.Context) error {
	if err := errors.Join(wantArgs(c, 0, 0), checkOutput(c, c.String("from"))); err != nil {
		return err
	}
	found, err := app.Status(c.Context, targetOf(c))
	if err != nil {
		return err
	}
	s := report.Status{Header: report.HeaderFor("status"), Status: found}
	if c.String("format") == "json" {
		err = emitJSON(c, s)
	} else {
		err = emit(c, []byte(s.Text()))
	}
	printNotes(c, s.Notes())
	return err
}
