package probe

import (
	"context"
	"fmt"
	"strings"

	"github.com/vmtopo/vmtopo/internal/base/progress"
	"github.com/vmtopo/vmtopo/internal/base/shellword"
	"github.com/vmtopo/vmtopo/internal/base/termtext"
	"github.com/vmtopo/vmtopo/internal/machine/shell"
	"github.com/vmtopo/vmtopo/internal/nccl/guestenv"
	"github.com/vmtopo/vmtopo/templates"
)

const unitName = "vmtopo-files.service"

// asRoot runs $script as root. sudo must not ask for a password, since nobody could type it.
const asRoot = `
if [ "$(id -u)" = 0 ]; then exec /bin/sh -c "$script"; fi
if sudo -n true; then exec sudo -n /bin/sh -c "$script"; fi
echo "$(id -un) cannot use sudo without a password; name root in --ssh, or leave --ssh out to use the guest agent" >&2
exit 1`

// InstallUnit gives a guest the unit that writes the domain's files at every boot, and runs it.
func InstallUnit(ctx context.Context, guest shell.Runner, log *progress.Log) error {
	log.Printf("installing %s in %s", unitName, guest.Name())
	script := "name=" + unitName + " unit=" + shellword.Quote(templates.GuestUnit) + "\n" + templates.InstallUnit
	result, err := guest.Run(ctx, shell.Script{Text: "script=" + shellword.Quote(script) + asRoot})
	if err != nil {
		return fmt.Errorf("cannot install %s in %s: %w", unitName, guest.Name(), err)
	}
	if result.Status != 0 {
		said := termtext.Text(strings.TrimSpace(string(result.Stderr)))
		return fmt.Errorf("cannot install %s in %s (exit status %d):\n%s", unitName, guest.Name(), result.Status, said)
	}
	return nil
}

// WriteEnv replaces a guest's guest.env, and reports whether it could.
func WriteEnv(ctx context.Context, guest shell.Runner, text []byte) bool {
	script := "file=" + guestenv.Path + "\nprintf %s " + shellword.Quote(string(text)) +
		` >"$file.new" && chmod 644 "$file.new" && mv "$file.new" "$file"`
	result, err := guest.Run(ctx, shell.Script{Text: script})
	return err == nil && result.Status == 0
}
