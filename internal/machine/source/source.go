// Package source opens what --from names, and tells formats apart by content.
package source

import (
	"bytes"
	"context"
	"fmt"
	"io"
	"os"
	"strings"

	"github.com/vmtopo/vmtopo/hostscan"
	"github.com/vmtopo/vmtopo/hostscan/dump"
	"github.com/vmtopo/vmtopo/internal/base/exit"
	"github.com/vmtopo/vmtopo/internal/base/input"
	"github.com/vmtopo/vmtopo/internal/machine/capture"
	"github.com/vmtopo/vmtopo/internal/machine/shell"
)

// Open reads the host that src names: this machine for "", stdin for "-",
// ssh://host, a folder that holds sys/ and proc/, or a file.
func Open(ctx context.Context, src string, stdin io.Reader) (*hostscan.Host, error) {
	if src == "" {
		return ThisMachine()
	}
	if strings.HasPrefix(src, "ssh://") {
		machine, err := shell.NewSSH(src)
		if err != nil {
			return nil, fmt.Errorf("--from: %w", err)
		}
		return capture.Scan(ctx, machine)
	}
	if info, err := os.Stat(src); src != "-" && err == nil && info.IsDir() {
		h, err := dump.ReadFolder(src)
		return h, blame(src, err)
	}
	data, err := input.LoadRaw(src, stdin)
	if err != nil {
		return nil, exit.Inputf("--from: %w", err)
	}
	h, err := dump.Read(bytes.NewReader(data))
	return h, blame(input.Name(src), err)
}

// ThisMachine scans the machine that vmtopo runs on.
func ThisMachine() (*hostscan.Host, error) {
	h, err := hostscan.Scan()
	if err != nil {
		return nil, fmt.Errorf("cannot scan this machine: %w", err)
	}
	return h, nil
}

// blame puts the source's name on each line of err.
func blame(name string, err error) error {
	if err == nil {
		return nil
	}
	return exit.Inputf("%s: %s", name, strings.ReplaceAll(err.Error(), "\n", "\n"+name+": "))
}
