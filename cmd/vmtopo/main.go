// Command vmtopo gives a KVM guest the PCIe and NUMA layout that its
// passthrough GPUs and NICs have on the host.
package main

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"os/signal"
	"runtime/debug"
	"strings"
	"syscall"

	"github.com/urfave/cli/v2"

	"github.com/vmtopo/vmtopo/internal/base/exit"
	"github.com/vmtopo/vmtopo/internal/base/termtext"
	"github.com/vmtopo/vmtopo/internal/machine"
)

func main() {
	os.Exit(int(run(os.Args, os.Stdin, os.Stdout, os.Stderr)))
}

func commands() []*cli.Command {
	return []*cli.Command{
		upCommand(),
		downCommand(),
		statusCommand(),
		scanCommand(),
		generateCommand(),
		splitCommand(),
		checkCommand(),
		prepareCommand(),
		defineCommand(),
		benchCommand(),
		validateCommand(),
		explainCommand(),
		auditCommand(),
		ncclTopoCommand(),
		diffCommand(),
	}
}

func run(args []string, stdin io.Reader, stdout, stderr io.Writer) (status exit.Status) {
	defer func() {
		if cause := recover(); cause != nil {
			const plea = "please report it, with the command and its input"
			printError(stderr, fmt.Errorf("internal error: %v; %s", cause, plea))
			status = exit.CannotRun
		}
	}()
	program := newApp()
	program.Reader, program.Writer, program.ErrWriter = stdin, stdout, stderr
	err := program.Run(flagsFirst(program, args))
	if _, fromCLI := errors.AsType[cli.ExitCoder](err); fromCLI && strings.HasPrefix(err.Error(), "No help topic") {
		err = exit.Input(err)
	}
	if err != nil {
		printError(stderr, err)
	}
	return exit.StatusOf(err)
}

func newApp() *cli.App {
	program := &cli.App{
		Name:  "vmtopo",
		Usage: "give a KVM guest the PCIe and NUMA layout of its passthrough GPUs and NICs",
		Description: "To find out why a guest is slow, start with 'vmtopo audit NAME'. " +
			"For a new guest, start with 'vmtopo up'.\nEach command's --help has examples.\n" +
			"Exit status: 0 good, 1 a check failed, 2 bad usage or input, 3 could not run.",
		Version:                   version(),
		Commands:                  append(commands(), completionCommand(), manCommand()),
		Action:                    noSuchCommand,
		OnUsageError:              usageError,
		DisableSliceFlagSeparator: true, // a path may hold a comma
		ExitErrHandler:            func(*cli.Context, error) {},
		After:                     closeTarget,
	}
	for _, cmd := range program.Commands {
		cmd.OnUsageError = usageError
		cmd.HideHelpCommand = true // or a domain could not be called "help"
	}
	return program
}

func closeTarget(c *cli.Context) error {
	if t, opened := c.App.Metadata[openTarget].(*machine.Target); opened {
		t.Close()
	}
	return nil
}

// interruptible returns a context that ends at the first Ctrl-C, for commands
// that must clean up after themselves. A second Ctrl-C ends the process.
func interruptible(c *cli.Context) (context.Context, context.CancelFunc) {
	ctx, stop := signal.NotifyContext(c.Context, os.Interrupt, syscall.SIGTERM, syscall.SIGHUP)
	context.AfterFunc(ctx, stop)
	return ctx, stop
}

// printError gives each line of err, and so each of several joined errors, the program's name.
func printError(w io.Writer, err error) {
	for line := range strings.Lines(termtext.Text(err.Error())) {
		if !strings.HasPrefix(line, " ") {
			line = "vmtopo: " + line
		}
		fmt.Fprintln(w, strings.TrimSuffix(line, "\n"))
	}
}

// stampedVersion is set by the Makefile, through the linker.
var stampedVersion string

func version() string {
	info, _ := debug.ReadBuildInfo()
	return versionOf(stampedVersion, info)
}

// versionOf falls back on the module's version, which "go install" records.
func versionOf(stamped string, info *debug.BuildInfo) string {
	switch {
	case stamped != "":
		return stamped
	case info != nil && strings.HasPrefix(info.Main.Version, "v"):
		return info.Main.Version[1:]
	}
	return "unknown"
}
