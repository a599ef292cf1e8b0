package main

import (
	"errors"
	"slices"
	"time"

	"github.com/urfave/cli/v2"

	"github.com/vmtopo/vmtopo/internal/app/planning"
	"github.com/vmtopo/vmtopo/internal/app/validate"
	"github.com/vmtopo/vmtopo/internal/base/exit"
	"github.com/vmtopo/vmtopo/internal/machine/libvirtd"
)

func validateCommand() *cli.Command {
	from := &cli.StringFlag{Name: "from", Usage: "read the host from `SRC` (default: the machine that the daemon runs on)"}
	return &cli.Command{
		Name:      "validate",
		Usage:     "check a running guest against its host, and benchmark it",
		ArgsUsage: "NAME|FILE",
		Flags:     slices.Concat([]cli.Flag{connectFlag(), from}, validateFlags(), benchFlags(), reportFlags()),
		Action:    runValidate,
	}
}

// validateFlags are, with benchFlags, the flags of every command that validates.
func validateFlags() []cli.Flag {
	return []cli.Flag{
		&cli.StringFlag{Name: "ssh", Usage: "reach the guest at `DEST` ([user@]host) instead of through its agent"},
		&cli.DurationFlag{Name: "wait", Value: 30 * time.Minute, Usage: "wait up to `DURATION` for the guest to boot and for cloud-init to end"},
		&cli.StringFlag{Name: "env-file", Usage: "save guest.env, with the names that the guest really has, in `FILE`"},
		&cli.BoolFlag{Name: "install", Usage: "first install a unit in the guest that writes the domain's NCCL file and guest.env at every boot"},
		&cli.BoolFlag{Name: "no-bench", Usage: "check topology and software only"},
	}
}

// validateRequest checks validateFlags and benchFlags. It leaves the domain's name and its host to the caller.
func validateRequest(c *cli.Context) (validate.Request, error) {
	benchmark, err := benchOptions(c)
	inputs := []string{c.Args().First(), c.String("baseline"), c.String("from"), c.String("spec"), c.String("base")}
	if err := errors.Join(err, checkOutput(c, inputs...), checkTarget("--env-file", c.String("env-file"), inputs...)); err != nil {
		return validate.Request{}, err
	}
	req := validate.Request{
		Access:  validate.Access{SSH: c.String("ssh"), Stdin: c.App.Reader},
		Options: validate.Options{Wait: c.Duration("wait"), Install: c.Bool("install"), Progress: c.App.ErrWriter},
		EnvFile: c.String("env-file"),
	}
	if !c.Bool("no-bench") {
		benchmark.PeerWait = req.Wait
		req.Bench = &benchmark
	} else if c.IsSet("peer") || c.IsSet("baseline") {
		return req, exit.Inputf("--peer and --baseline are for the benchmark, which --no-bench leaves out; drop one side")
	}
	return req, nil
}

func runValidate(c *cli.Context) error {
	req, err := validateRequest(c)
	if err := errors.Join(wantArgs(c, 1, 1), err); err != nil {
		return err
	}
	req.From = c.String("from")
	if req.Name, err = planning.NameOf(c.Args().First(), c.App.Reader); err != nil {
		return err
	}
	ctx, stop := interruptible(c)
	defer stop()
	client, err := libvirtd.Connect(ctx, c.String("connect"))
	if err != nil {
		return err
	}
	defer func() { _ = client.Close() }()
	result, err := validate.Report(ctx, client, req)
	if result == nil {
		return err
	}
	// Both are printed. A failed check decides the exit status, unless the input was bad.
	return errors.Join(err, emitReport(c, *result))
}
