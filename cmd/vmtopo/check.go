package main

import (
	"context"
	"errors"
	"fmt"

	"github.com/urfave/cli/v2"

	"github.com/vmtopo/vmtopo/internal/app"
	"github.com/vmtopo/vmtopo/internal/app/check"
	"github.com/vmtopo/vmtopo/internal/base/exit"
	"github.com/vmtopo/vmtopo/internal/check/finding"
	"github.com/vmtopo/vmtopo/internal/machine/libvirtd"
	"github.com/vmtopo/vmtopo/internal/machine/source"
	"github.com/vmtopo/vmtopo/internal/report"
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
	result, err := app.Check(c.Context, c.Args().First(), planSettings(c))
	if err != nil {
		return err
	}
	return emitReport(c, result)
}

// checkBeforeStart is define's check. It shows only what is wrong.
func checkBeforeStart(ctx context.Context, c *cli.Context, client libvirtd.Daemon, domain source.Domain) error {
	name, findings, err := check.BeforeStart(ctx, client, domain.File, domain.XML)
	if err != nil {
		return fmt.Errorf("cannot check the host: %w; --skip-check starts the guest without that", err)
	}
	if err := printProblems(c, "the host, for "+name, findings); err != nil || !findings.Failed() {
		return err
	}
	return exit.Failedf("the host is not ready for %s, so nothing was changed; fix what failed, or give --skip-check", name)
}

// printProblems writes the warnings and failures among findings to stderr.
func printProblems(c *cli.Context, subject string, findings finding.List) error {
	problems := report.Problems(findings, c.Bool("verbose"))
	if problems == "" {
		return nil
	}
	_, err := fmt.Fprintf(c.App.ErrWriter, "%s:\n%s", subject, problems)
	return err
}
