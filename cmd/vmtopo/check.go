package main

import (
	"errors"

	"github.com/urfave/cli/v2"

	"github.com/vmtopo/vmtopo/internal/app"
)

func checkCommand() *cli.Command {
	return &cli.Command{
		Name:        "check",
		Usage:       "say whether a host is ready for a domain",
		ArgsUsage:   "[FILE|NAME]",
		Description: "Without a domain, it checks for the one that generate would write with the same flags.",
		Flags:       append(planFlags("out-dir"), reportFlags()...),
		Action:      runCheck,
	}
}

func runCheck(c *cli.Context) error {
	inputs := []string{c.Args().First(), c.String("from"), c.String("spec"), c.String("base")}
	if err := errors.Join(wantArgs(c, 0, 1), checkOutput(c, inputs...)); err != nil {
		return err
	}
	result, err := app.Check(c.Context, c.Args().First(), planRequest(c))
	if err != nil {
		return err
	}
	return emitReport(c, result)
}
