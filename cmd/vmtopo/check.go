package main

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/urfave/cli/v2"

	"github.com/vmtopo/vmtopo/internal/access/libvirtd"
	"github.com/vmtopo/vmtopo/internal/app/planning"
	"github.com/vmtopo/vmtopo/internal/base/exit"
	"github.com/vmtopo/vmtopo/internal/check/finding"
	"github.com/vmtopo/vmtopo/internal/check/hostcheck"
	"github.com/vmtopo/vmtopo/internal/libvirt/domainxml"
	"github.com/vmtopo/vmtopo/internal/report"
)

func checkCommand() *cli.Command {
	return &cli.Command{
		Name:        "check",
		Usage:       "say whether a host is ready for a domain",
		ArgsUsage:   "[DOMAIN.xml]",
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
	subject, err := planning.ReadSubject(c.Context, c.Args().First(), planRequest(c))
	if err != nil {
		return err
	}
	findings := hostcheck.Run(subject.Needs, hostcheck.StackOf(c.Context, subject.From, c.String("connect")))
	return emitReport(c, report.Report{Subject: "the host, for " + subject.Domain.Name, Findings: findings, Exhibits: hostcheck.Exhibits(subject.Needs)})
}

// checkBeforeStart is define's check. It shows only what is amiss.
func checkBeforeStart(ctx context.Context, c *cli.Context, client *libvirtd.Client, text []byte) error {
	dom, err := domainxml.Parse(text)
	if err != nil || len(domainxml.Passthroughs(dom)) == 0 {
		return exit.Input(err)
	}
	findings, err := hostcheck.OnDaemonsHost(ctx, client, dom)
	if err != nil {
		return fmt.Errorf("cannot check the host: %w; --skip-check starts the guest without that", err)
	}
	if err := printProblems(c, "the host, for "+dom.Name, findings); err != nil || !findings.Failed() {
		return err
	}
	return exit.Failedf("the host is not ready for %s, so nothing was changed; mend what failed, or give --skip-check", dom.Name)
}

// printProblems writes the warnings and failures among findings to stderr.
func printProblems(c *cli.Context, subject string, findings finding.List) error {
	problems := slices.Concat(findings.With(finding.Fail), findings.With(finding.Warn))
	if len(problems) == 0 {
		return nil
	}
	_, err := fmt.Fprintf(c.App.ErrWriter, "%s:\n%s", subject, report.Lines(problems))
	return err
}
