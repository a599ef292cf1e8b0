package main

import (
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"

	"github.com/urfave/cli/v2"
	"golang.org/x/term"

	"github.com/vmtopo/vmtopo/hostscan/dump"
	"github.com/vmtopo/vmtopo/internal/base/atomicfile"
	"github.com/vmtopo/vmtopo/internal/base/exit"
	"github.com/vmtopo/vmtopo/internal/base/termtext"
	"github.com/vmtopo/vmtopo/internal/report"
)

func outputFlag() cli.Flag {
	return &cli.StringFlag{Name: "output", Aliases: []string{"o"}, Usage: "write to `FILE` instead of stdout"}
}

// checkOutput refuses a bad -o before the work, which may take an hour, is done.
func checkOutput(c *cli.Context, inputs ...string) error {
	return checkTarget("-o", c.String("output"), inputs...)
}

// checkTarget refuses a path that can be no file, or that is one of the command's inputs.
func checkTarget(flag, path string, inputs ...string) error {
	if path == "" || path == "-" {
		return nil
	}
	if folder, err := os.Stat(filepath.Dir(path)); err != nil || !folder.IsDir() {
		return exit.Inputf("%s %s: there is no folder %s; make it first", flag, path, filepath.Dir(path))
	}
	target, _ := os.Stat(path)
	if target != nil && target.IsDir() {
		return exit.Inputf("%s %s is a folder; name a file", flag, path)
	}
	for _, input := range inputs {
		if info, err := os.Stat(input); err == nil && os.SameFile(info, target) {
			return exit.Inputf("%s %s would replace %s, which this command is given; name another file",
				flag, path, input)
		}
	}
	return nil
}

// emit writes a command's result where outputFlag says.
func emit(c *cli.Context, result []byte) error {
	return write(c, c.String("output"), result, 0o644)
}

func emitJSON[T any](c *cli.Context, result T) error {
	text, err := report.JSON(result)
	if err != nil {
		return err
	}
	return emit(c, text)
}

func write(c *cli.Context, path string, result []byte, mode fs.FileMode) error {
	if path != "" && path != "-" {
		return atomicfile.Write(path, result, mode)
	}
	if stdout, isFile := c.App.Writer.(*os.File); isFile {
		if err := atomicfile.Restrict(stdout, mode); err != nil {
			return fmt.Errorf("the result may hold a password, and others can read the file that it would go to: %w; "+
				"give -o FILE", err)
		}
	}
	_, err := c.App.Writer.Write(result)
	return err
}

func printNotes(c *cli.Context, notes []string) {
	for _, note := range notes {
		fmt.Fprintln(c.App.ErrWriter, "note: "+termtext.Line(note))
	}
}

// outcome is what a command that changes something did, in the form of its JSON.
type outcome interface{ SetError(error) }

// resultsWriter is where a command writes its text as it goes: nowhere, if JSON is to take its place.
func resultsWriter(c *cli.Context) io.Writer {
	if c.String("format") == "json" {
		return io.Discard
	}
	return c.App.Writer
}

// emitOutcome writes the JSON, if that was asked for, of a command that ended with err.
func emitOutcome(c *cli.Context, result outcome, err error) error {
	if c.String("format") != "json" {
		return err
	}
	result.SetError(err)
	return errors.Join(err, emitJSON(c, result))
}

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
