package main

import (
	"fmt"

	"github.com/urfave/cli/v2"

	"github.com/vmtopo/vmtopo/internal/atomicfile"
	"github.com/vmtopo/vmtopo/internal/plain"
)

func outputFlag() cli.Flag {
	return &cli.StringFlag{Name: "output", Aliases: []string{"o"}, Usage: "write to `FILE` instead of stdout"}
}

// emit writes a command's result where outputFlag says.
func emit(c *cli.Context, result []byte) error {
	return write(c, c.String("output"), result)
}

func write(c *cli.Context, path string, result []byte) error {
	if path != "" && path != "-" {
		return atomicfile.Write(path, result, 0o644)
	}
	_, err := c.App.Writer.Write(result)
	return err
}

func printNotes(c *cli.Context, notes []string) {
	for _, note := range notes {
		fmt.Fprintln(c.App.ErrWriter, "note: "+plain.Line(note))
	}
}
