package main

import (
	"fmt"
	"strings"

	"github.com/urfave/cli/v2"
)

func manCommand() *cli.Command {
	return &cli.Command{
		Name:  "man",
		Usage: "write the man page",
		Action: func(c *cli.Context) error {
			if err := wantArgs(c, 0, 0); err != nil {
				return err
			}
			_, err := fmt.Fprint(c.App.Writer, manPage(c.App))
			return err
		},
	}
}

// manPage stands in for App.ToMan, whose page has no version and calls every
// flag's value "".
func manPage(app *cli.App) string {
	var page strings.Builder
	fmt.Fprintf(&page, ".TH VMTOPO 8 \"\" \"vmtopo %s\" \"System Manager's Manual\"\n.nh\n.ad l\n", roff(app.Version))
	fmt.Fprintf(&page, ".SH NAME\nvmtopo \\- %s\n", roff(app.Usage))
	page.WriteString(".SH SYNOPSIS\n.B vmtopo\n.I COMMAND\n.RI [ FLAGS ]\n.RI [ ARGUMENTS ]\n")
	fmt.Fprintf(&page, ".SH DESCRIPTION\n%s\n", manIntroduction)
	for _, cmd := range app.VisibleCommands() {
		fmt.Fprintf(&page, ".TP 13\n.B %s\n%s\n", roff(cmd.Name), roff(cmd.Usage))
	}
	fmt.Fprintf(&page, ".PP\n%s\n.SH OPTIONS\n", roff(app.Description))
	manOptions(&page, app.VisibleFlags())
	page.WriteString(".SH COMMANDS\n")
	for _, cmd := range app.VisibleCommands() {
		fmt.Fprintf(&page, ".SS %s\n%s.\n",
			roff(strings.TrimSpace("vmtopo "+cmd.Name+" "+cmd.ArgsUsage)), roff(capitalized(cmd.Usage)))
		if cmd.Description != "" {
			fmt.Fprintln(&page, roff(cmd.Description))
		}
		fmt.Fprintf(&page, ".PP\n.nf\n%s\n.fi\n", roff(examples[cmd.Name]))
		manOptions(&page, cmd.VisibleFlags())
	}
	page.WriteString(manEnding)
	return page.String()
}

const manIntroduction = `vmtopo scans a host, writes a libvirt domain in which passthrough devices sit
as they do on that host, readies the host, defines the guest, and checks it after boot.
A command's flags may come before or after its arguments.`

const manEnding = `.SH SEE ALSO
.BR virsh (1),
.BR lspci (8),
and the manual in
.IR /usr/share/doc/vmtopo .
`

func manOptions(page *strings.Builder, flags []cli.Flag) {
	for _, flag := range flags {
		o := optionOf(flag)
		fmt.Fprintf(page, ".TP 7\n\\fB%s\\fR", roff(strings.Join(o.spellings, ", ")))
		if o.value != "" {
			fmt.Fprintf(page, " \\fI%s\\fR", roff(o.value))
		}
		fmt.Fprintf(page, "\n%s\n", roff(o.description()))
	}
}

func capitalized(s string) string {
	first := min(len(s), 1)
	return strings.ToUpper(s[:first]) + s[first:]
}

// Unescaped, these may be typeset as characters that a shell does not know.
var roffEscapes = strings.NewReplacer(
	`\`, `\e`, "-", `\-`, "'", `\(aq`, `"`, `\(dq`, "`", `\(ga`, "~", `\(ti`, "^", `\(ha`,
)

// roff escapes text, and keeps a line that starts with a dot from being a request.
func roff(text string) string {
	return strings.ReplaceAll("\n"+roffEscapes.Replace(text), "\n.", "\n\\&.")[1:]
}
