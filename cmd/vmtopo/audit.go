package main

import (
	"errors"

	"github.com/urfave/cli/v2"

	"github.com/vmtopo/vmtopo/internal/access/source"
	"github.com/vmtopo/vmtopo/internal/app/audit"
	"github.com/vmtopo/vmtopo/internal/base/exit"
)

func auditCommand() *cli.Command {
	return &cli.Command{
		Name:      "audit",
		Usage:     "hold any domain, hand-written too, against its host before it boots",
		ArgsUsage: "DOMAIN.xml|NAME",
		Flags:     append([]cli.Flag{fromFlag(), connectFlag()}, reportFlags()...),
		Action:    runAudit,
	}
}

func runAudit(c *cli.Context) error {
	if err := errors.Join(wantArgs(c, 1, 1), checkOutput(c, c.Args().First(), c.String("from"))); err != nil {
		return err
	}
	dom, src, err := audit.Find(c.Context, c.Args().First(), c.String("connect"), c.String("from"), c.App.Reader)
	if err != nil {
		return err
	}
	host, err := source.Open(c.Context, src, c.App.Reader)
	if err != nil {
		return err
	}
	result, err := audit.Run(host, dom)
	if err != nil {
		return exit.Inputf("%s: %w", c.Args().First(), err)
	}
	return emitReport(c, result)
}
