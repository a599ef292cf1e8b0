package main

import (
	"context"
	"time"

	"github.com/urfave/cli/v2"

	"github.com/vmtopo/vmtopo/internal/app/define"
	"github.com/vmtopo/vmtopo/internal/base/exit"
	"github.com/vmtopo/vmtopo/internal/base/input"
	"github.com/vmtopo/vmtopo/internal/machine/libvirtd"
	"github.com/vmtopo/vmtopo/internal/machine/source"
)

func defineCommand() *cli.Command {
	return &cli.Command{
		Name:      "define",
		Usage:     "store a domain in libvirt, with a diff, a backup and checks",
		ArgsUsage: "FILE|NAME",
		Description: "FILE is any libvirt domain, or - for standard input. An existing domain keeps its UUID,\n" +
			"MAC addresses, NVRAM, machine type and passwords where FILE gives none. NAME stands for a defined domain, to --start it.",
		Flags: []cli.Flag{
			connectFlag(),
			formatFlag("text", "json"), verboseFlag(),
			&cli.BoolFlag{Name: "dry-run", Usage: "show what would change, and change nothing"},
			&cli.BoolFlag{Name: "remove-passwords", Usage: "remove the stored passwords that FILE does not give"},
			&cli.BoolFlag{Name: "start", Usage: "then start the domain, and wait until it runs"},
			&cli.BoolFlag{Name: "skip-check", Usage: "with --start, do not first check that the host is ready"},
			&cli.DurationFlag{Name: "timeout", Value: time.Hour, Usage: "stop waiting for --start after `DURATION`; the start carries on"},
			&cli.StringFlag{
				Name: "backup-dir", Usage: "keep old definitions in `DIR`",
				DefaultText: "/var/lib/vmtopo/backups for root, else ~/.local/state/vmtopo/backups",
			},
		},
		Action: runDefine,
	}
}

func runDefine(c *cli.Context) error {
	if err := wantArgs(c, 1, 1); err != nil {
		return err
	}
	if c.Duration("timeout") <= 0 {
		return exit.Inputf("--timeout is %v; give a positive time, such as 30m", c.Duration("timeout"))
	}
	found, err := source.OpenDomain(c.Context, c.Args().First(), c.String("connect"), c.App.Reader)
	if err != nil {
		return exit.Input(err)
	}
	file, err := define.Parse(input.Name(c.Args().First()), found.XML)
	if err != nil {
		return err
	}
	ctx, stop := interruptible(c)
	defer stop()
	client, err := libvirtd.Connect(ctx, c.String("connect"))
	if err != nil {
		return err
	}
	defer func() { _ = client.Close() }()
	var ready func(context.Context) error
	if !c.Bool("skip-check") {
		ready = func(ctx context.Context) error { return checkBeforeStart(ctx, c, client, found) }
	}
	result, err := define.Run(ctx, client, file, define.Options{
		Ready:           ready,
		DryRun:          c.Bool("dry-run"),
		RemovePasswords: c.Bool("remove-passwords"),
		Start:           c.Bool("start"),
		StartTimeout:    c.Duration("timeout"),
		BackupDir:       c.String("backup-dir"),
		Results:         resultsWriter(c),
		Notes:           c.App.ErrWriter,
	})
	return emitOutcome(c, result, err)
}
