package main

import (
	"os"

	"github.com/urfave/cli/v2"
	"golang.org/x/term"

	"github.com/vmtopo/vmtopo/hostscan/dump"
	"github.com/vmtopo/vmtopo/internal/report"
)

// reportFlags are the flags of every command with findings.
func reportFlags() []cli.Flag {
	return []cli.Flag{formatFlag(report.Formats...), verboseFlag(), outputFlag()}
}

func verboseFlag() cli.Flag {
	return &cli.BoolFlag{Name: "verbose", Usage: "list every finding, instead of the causes", DisableDefaultText: true}
}

// emitReport writes r as reportFlags say, and fails if a check did.
func emitReport(c *cli.Context, r report.Report) error {
	return writeReport(c, r, c.String("output"))
}

// writeReport writes r to the file at path, or to stdout for "".
func writeReport(c *cli.Context, r report.Report, path string) error {
	r.Command, r.Verbose = c.Command.Name, c.Bool("verbose")
	if c.String("format") == "html" && r.Exhibits.Host != nil {
		dump.AddNames(r.Exhibits.Host)
	}
	text, err := r.Render(c.String("format"), path == "" && wantsColour(c))
	if err != nil {
		return err
	}
	if err := write(c, path, text, 0o644); err != nil {
		return err
	}
	return r.Err()
}

func wantsColour(c *cli.Context) bool {
	stdout, isFile := c.App.Writer.(*os.File)
	return isFile && term.IsTerminal(int(stdout.Fd())) && os.Getenv("NO_COLOR") == "" && os.Getenv("TERM") != "dumb"
}
