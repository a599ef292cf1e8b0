package main

import (
	"slices"
	"strconv"
	"strings"

	"github.com/urfave/cli/v2"

	"github.com/vmtopo/vmtopo/internal/app/planning"
	"github.com/vmtopo/vmtopo/internal/app/specfile"
	"github.com/vmtopo/vmtopo/internal/base/exit"
)

func connectFlag() cli.Flag {
	return &cli.StringFlag{
		Name: "connect", Aliases: []string{"c"}, Usage: "libvirt's `URI`",
		DefaultText: "$LIBVIRT_DEFAULT_URI, else qemu:///system",
	}
}

func fromFlag() cli.Flag {
	i := slices.IndexFunc(specfile.Settings, func(s specfile.Setting) bool { return s.Flag == "from" })
	return settingFlag(specfile.Settings[i])
}

// choiceFlag is a flag with the values that the shells' completion offers for it.
type choiceFlag struct {
	*cli.StringFlag
	choices []string
}

func offering[S ~string](choices []S, flag *cli.StringFlag) cli.Flag {
	f := &choiceFlag{StringFlag: flag}
	for _, choice := range choices {
		f.choices = append(f.choices, string(choice))
	}
	return f
}

// formatFlag offers formats, of which the first is the default.
func formatFlag(formats ...string) cli.Flag {
	return offering(formats, &cli.StringFlag{
		Name: "format", Value: formats[0], Usage: "write `FORMAT`: " + strings.Join(formats, ", "),
		Action: func(_ *cli.Context, format string) error {
			if !slices.Contains(formats, format) {
				return exit.Inputf("--format %q: give one of %s", format, strings.Join(formats, ", "))
			}
			return nil
		},
	})
}

// planFlags are the flags of every command that makes a plan, except those in without.
func planFlags(without ...string) []cli.Flag {
	flags := []cli.Flag{&cli.StringFlag{Name: "spec", Aliases: []string{"f"}, Usage: "read settings from the YAML spec in `FILE`; flags win"}}
	for _, s := range specfile.Settings {
		if !slices.Contains(without, s.Flag) {
			flags = append(flags, settingFlag(s))
		}
	}
	return append(flags, connectFlag())
}

func settingFlag(s specfile.Setting) cli.Flag {
	switch s.Shape {
	case specfile.List:
		return &cli.StringSliceFlag{Name: s.Flag, Usage: s.Usage, KeepSpace: true}
	case specfile.Switch:
		return &cli.BoolFlag{Name: s.Flag, Usage: s.Usage, DisableDefaultText: true}
	}
	return offering(s.Choices, &cli.StringFlag{Name: s.Flag, Usage: s.Usage})
}

func planRequest(c *cli.Context) planning.Request {
	given := specfile.Flags{}
	for _, s := range specfile.Settings {
		switch {
		case !c.IsSet(s.Flag):
		case s.Shape == specfile.List:
			given[s.Flag] = c.StringSlice(s.Flag)
		case s.Shape == specfile.Switch:
			given[s.Flag] = []string{strconv.FormatBool(c.Bool(s.Flag))}
		default:
			given[s.Flag] = []string{c.String(s.Flag)}
		}
	}
	return planning.Request{SpecPath: c.String("spec"), Flags: given, URI: c.String("connect"), Stdin: c.App.Reader}
}
