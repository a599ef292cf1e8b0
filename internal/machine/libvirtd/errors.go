package libvirtd

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"slices"
	"syscall"
	"time"

	"github.com/digitalocean/go-libvirt"
)

const journalHint = "see 'journalctl -u libvirtd -u virtqemud' on its host"

type timeoutError struct{ limit time.Duration }

func (e timeoutError) Error() string {
	return fmt.Sprintf("libvirt gave no answer in %v; "+
		"if another guest is starting or stopping, run this again; otherwise %s", e.limit, journalHint)
}

func (timeoutError) Unwrap() error { return context.DeadlineExceeded }

// Answered reports whether err is the daemon's own refusal. After any other
// error it is unknown whether the call took effect.
func Answered(err error) bool {
	_, ok := errors.AsType[libvirt.Error](err)
	return ok
}

func hasCode(err error, codes ...libvirt.ErrorNumber) bool {
	refusal, ok := errors.AsType[libvirt.Error](err)
	return ok && slices.Contains(codes, libvirt.ErrorNumber(refusal.Code))
}

func withAdvice(err error, t target) error {
	var advice string
	local := t.transport == "unix"
	switch {
	case local && errors.Is(err, fs.ErrPermission):
		advice = "run as root or join the libvirt group"
	case hasCode(err, libvirt.ErrAuthFailed, libvirt.ErrAuthUnavailable, libvirt.ErrAuthCancelled):
		advice = "connect as root or as a member of the libvirt group; in place of SASL, use qemu+ssh://HOST/system"
	case !errors.Is(err, fs.ErrNotExist) && !errors.Is(err, syscall.ECONNREFUSED):
		return err
	case local && t.session():
		advice = "start the session daemon, as 'virsh -c qemu:///session version' does"
	case local:
		advice = "start the daemon with 'systemctl start libvirtd' (or virtqemud.socket), or give another URI"
	default:
		advice = "check that the daemon listens for " + t.transport + ", or use qemu+ssh"
	}
	return fmt.Errorf("%w; %s", err, advice)
}
