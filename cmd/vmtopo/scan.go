package main

import (
	"bytes"
	"errors"

	"github.com/urfave/cli/v2"

	"github.com/vmtopo/vmtopo/hostscan/dump"
	"github.com/vmtopo/vmtopo/internal/machine"
	"github.com/vmtopo/vmtopo/internal/report/render"
)

func scanCommand() *cli.Command {
	return &cli.Command{
		Name:   "scan",
		Usage:  "show or save a host's PCIe tree and NUMA layout",
		Flags:  []cli.Flag{fromFlag(), formatFlag("tree", "matrix", "json", "svg"), outputFlag()},
		Action: scan,
	}
}

func scan(c *cli.Context) error {
	if err := errors.Join(wantArgs(c, 0, 0), checkOutput(c, c.String("from"))); err != nil {
		return err
	}
	host, err := machine.ReadHost(c.Context, "--from", c.String("from"), c.App.Reader)
	if err != nil {
		return err
	}
	dump.AddNames(host)
	var result bytes.Buffer
	switch c.String("format") {
	case "json":
		if err := host.WriteJSON(&result); err != nil {
			return err
		}
	case "matrix":
		result.WriteString(render.Matrix(host))
	case "svg":
		result.WriteString(render.Picture(host))
	default:
		result.WriteString(render.Tree(host))
	}
	if err := emit(c, result.Bytes()); err != nil {
		return err
	}
	printNotes(c, render.Gaps(host))
	return nil
}
