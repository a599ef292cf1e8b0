package main

import (
	"fmt"
	"strings"

	"github.com/urfave/cli/v2"

	"github.com/vmtopo/vmtopo/internal/base/exit"
	"github.com/vmtopo/vmtopo/internal/base/shellword"
)

func completionCommand() *cli.Command {
	return &cli.Command{
		Name:      "completion",
		Usage:     "write a shell's completion script",
		ArgsUsage: "bash|zsh",
		Action:    completion,
	}
}

// completion writes scripts that never call vmtopo. The parser's own scripts run
// the line typed so far with a flag added, which after "--" runs the command itself.
func completion(c *cli.Context) error {
	if err := wantArgs(c, 1, 1); err != nil {
		return err
	}
	script, ok := map[string]func(*cli.App) string{"bash": bashCompletion, "zsh": zshCompletion}[c.Args().First()]
	if !ok {
		return exit.Inputf("there is no completion for %q; give bash or zsh", c.Args().First())
	}
	_, err := fmt.Fprint(c.App.Writer, script(c.App))
	return err
}

const bashScript = `# Written by "vmtopo completion bash".
_vmtopo() {
	local word=$2 previous=$3 words= flags=
	# bash splits --flag=value into three words.
	if [[ $previous == = ]]; then previous=${COMP_WORDS[COMP_CWORD - 2]}; fi
	COMPREPLY=()
	if ((COMP_CWORD == 1)); then
		words=%s
		flags=%s
	else
		case ${COMP_WORDS[1]} in
%s		esac
	fi
	if [[ $word == -* ]]; then words=$flags; fi
	mapfile -t COMPREPLY < <(compgen -W "$words" -- "$word")
}
complete -o default -F _vmtopo vmtopo
`

func bashCompletion(app *cli.App) string {
	var cases strings.Builder
	for _, cmd := range app.VisibleCommands() {
		options := optionsOf(cmd.VisibleFlags())
		fmt.Fprintf(&cases, "\t\t%s)\n\t\t\tflags=%s\n\t\t\tcase $previous in\n", cmd.Name, bashFlags(options))
		for _, o := range options {
			if o.choices != nil {
				fmt.Fprintf(&cases, "\t\t\t%s) words=%s ;;\n", strings.Join(o.spellings, " | "), quotedWords(o.choices))
			}
		}
		cases.WriteString("\t\t\tesac\n\t\t\t;;\n")
	}
	return fmt.Sprintf(bashScript, quotedWords(commandNames(app)), bashFlags(optionsOf(app.VisibleFlags())), &cases)
}

func bashFlags(options []option) string {
	var spellings []string
	for _, o := range options {
		spellings = append(spellings, o.spellings...)
	}
	return quotedWords(spellings)
}

// The last lines let the script be both autoloaded from $fpath and sourced.
const zshScript = `#compdef vmtopo
# Written by "vmtopo completion zsh".
_vmtopo() {
	if ((CURRENT == 2)); then
		local -a subcommands=(%s
		)
		_arguments%s '1: :{_describe command subcommands}'
		return
	fi
	shift words
	((CURRENT--))
	case $words[1] in
%s	esac
}
if [[ $funcstack[1] == _vmtopo ]]; then _vmtopo "$@"; else compdef _vmtopo vmtopo; fi
`

func zshCompletion(app *cli.App) string {
	var names, cases strings.Builder
	for _, cmd := range app.VisibleCommands() {
		fmt.Fprintf(&names, "\n\t\t\t%s", shellword.Quote(cmd.Name+":"+cmd.Usage))
		operands := ""
		if cmd.ArgsUsage != "" {
			operands = " '*:file:_files'"
		}
		fmt.Fprintf(&cases, "\t%s)\n\t\t_arguments -S%s%s\n\t\t;;\n", cmd.Name, zshSpecs(cmd.VisibleFlags()), operands)
	}
	return fmt.Sprintf(zshScript, &names, zshSpecs(app.VisibleFlags()), &cases)
}

var zshEscapes = strings.NewReplacer(`\`, `\\`, "[", `\[`, "]", `\]`, ":", `\:`)

// zshSpecs describes flags to _arguments, each on a continuation line.
func zshSpecs(flags []cli.Flag) string {
	var specs strings.Builder
	for _, o := range optionsOf(flags) {
		action := "_files"
		if o.choices != nil {
			action = "(" + strings.Join(o.choices, " ") + ")"
		}
		for _, spec := range o.spellings {
			help := "[" + zshEscapes.Replace(o.usage) + "]"
			if o.value != "" {
				help = "=" + help + ":" + zshEscapes.Replace(o.value) + ":" + action
			}
			if o.repeats {
				spec = "*" + spec
			}
			specs.WriteString(" \\\n\t\t\t" + shellword.Quote(spec+help))
		}
	}
	return specs.String()
}

// quotedWords joins words into one word of bash or zsh.
func quotedWords(words []string) string {
	return shellword.Quote(strings.Join(words, " "))
}
