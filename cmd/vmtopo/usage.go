package main

import (
	"slices"
	"strings"

	"github.com/urfave/cli/v2"

	"github.com/vmtopo/vmtopo/internal/base/exit"
	"github.com/vmtopo/vmtopo/internal/base/list"
)

// flagsFirst moves a command's flags ahead of its arguments, since the parser
// stops at the first argument.
func flagsFirst(app *cli.App, args []string) []string {
	if len(args) < 3 || app.Command(args[1]) == nil {
		return args
	}
	cmd := app.Command(args[1])
	flags, operands := slices.Clone(args[:2]), []string{"--"}
	for rest := args[2:]; len(rest) > 0; rest = rest[1:] {
		switch arg := rest[0]; {
		case arg == "--":
			return slices.Concat(flags, operands, rest[1:])
		case arg == "-" || !strings.HasPrefix(arg, "-"):
			operands = append(operands, arg)
		case !takesValue(cmd, strings.TrimLeft(arg, "-")):
			flags = append(flags, arg)
		case len(rest) == 1:
			return append(flags, arg) // the parser reports the missing value
		default:
			flags = append(flags, arg, rest[1])
			rest = rest[1:]
		}
	}
	return append(flags, operands...)
}

func takesValue(cmd *cli.Command, name string) bool {
	return slices.ContainsFunc(cmd.Flags, func(f cli.Flag) bool {
		return slices.Contains(f.Names(), name) && optionOf(f).value != ""
	})
}

func usageError(c *cli.Context, err error, _ bool) error {
	if name, ok := strings.CutPrefix(err.Error(), "flag provided but not defined: -"); ok {
		return exit.Inputf("there is no flag --%s; see '%s --help'", name, c.Command.HelpName)
	}
	return exit.Inputf("%w; see '%s --help'", err, c.Command.HelpName)
}

func noSuchCommand(c *cli.Context) error {
	names := strings.Join(commandNames(c.App), ", ")
	if !c.Args().Present() {
		return exit.Inputf("name a command: %s", names)
	}
	return exit.Inputf("there is no command %q; the commands are %s", c.Args().First(), names)
}

func commandNames(app *cli.App) []string {
	return list.Map(app.VisibleCommands(), func(cmd *cli.Command) string { return cmd.Name })
}

// wantArgs checks that the command got between least and most arguments.
func wantArgs(c *cli.Context, least, most int) error {
	switch {
	case c.NArg() < least:
		return exit.Inputf("%s needs %s; see '%s --help'", c.Command.Name, c.Command.ArgsUsage, c.Command.HelpName)
	case c.NArg() > most:
		return exit.Inputf("unexpected argument %q; see '%s --help'", c.Args().Get(most), c.Command.HelpName)
	}
	return nil
}
