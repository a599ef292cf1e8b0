package shell

import (
	"context"
	"errors"
	"fmt"
	"net/url"
	"os/exec"
	"strconv"
	"strings"

	"github.com/vmtopo/vmtopo/internal/base/exit"
	"github.com/vmtopo/vmtopo/internal/base/lazy"
)

type sshRunner struct {
	dest string
	args []string
}

// ssh pastes these names into a ProxyCommand, so they may hold nothing that a shell reads.
var (
	sshHost = lazy.Regexp(`^[\w:][\w.:%-]*$`)
	sshUser = lazy.Regexp(`^\w[\w.@+-]*$`)
)

var sshOptions = []string{
	"BatchMode=yes", "ConnectTimeout=30", "ServerAliveInterval=15", "RemoteCommand=none", "ClearAllForwardings=yes",
}

// NewSSH returns the machine at dest, which is [user@]host or
// ssh://[user@]host[:port]. It uses the system's ssh, which never prompts.
func NewSSH(dest string) (Runner, error) {
	user, host, port, ok := splitDestination(dest)
	if !ok || !sshHost().MatchString(host) || user != "" && !sshUser().MatchString(user) {
		return nil, exit.Inputf("%q is not an SSH destination; write [user@]host or ssh://[user@]host[:port]",
			redacted(dest))
	}
	args := []string{"-T"}
	for _, option := range sshOptions {
		args = append(args, "-o", option)
	}
	if user != "" {
		args = append(args, "-l", user)
	}
	if port != "" {
		args = append(args, "-p", port)
	}
	// Every login shell reads this command alike; the rest travels on stdin.
	return sshRunner{dest, append(args, "--", host, "exec /bin/sh")}, nil
}

func splitDestination(dest string) (user, host, port string, ok bool) {
	if !strings.HasPrefix(dest, "ssh://") {
		at := strings.LastIndex(dest, "@")
		host = dest[at+1:]
		// An IPv6 address has several colons; one is an attempt at a port.
		return dest[:max(at, 0)], host, "", at != 0 && strings.Count(host, ":") != 1
	}
	u, err := url.Parse(dest)
	if err != nil {
		return "", "", "", false
	}
	_, hasPassword := u.User.Password()
	number, err := strconv.ParseUint(u.Port(), 10, 16)
	portOK := u.Port() == "" || err == nil && number > 0
	bare := strings.TrimPrefix(u.Path, "/")+u.RawQuery+u.Fragment == ""
	return u.User.Username(), u.Hostname(), u.Port(), portOK && bare && !hasPassword
}

func redacted(dest string) string {
	if u, err := url.Parse(dest); err == nil && u.User != nil {
		return u.Redacted()
	}
	return dest
}

func (s sshRunner) Name() string { return s.dest }

func (s sshRunner) Run(ctx context.Context, script Script) (Result, error) {
	result, err := runPiped(ctx, script, exec.Command("ssh", s.args...))
	if errors.Is(err, exec.ErrNotFound) {
		return result, fmt.Errorf("%w; install the OpenSSH client", err)
	}
	if failure, ok := errors.AsType[notStartedError](err); ok {
		return result, sshFailure(failure.said)
	}
	return result, err
}

// sshRefusals are the failures that outlast a boot. ssh gives them all one exit status.
var sshRefusals = []struct{ sign, advice string }{
	{"Host key verification failed", "check the host's key, and log in once with ssh to record it"},
	{"Permission denied (", "vmtopo cannot ask for a password, so load a key with ssh-add " +
		"or name one in ~/.ssh/config; under sudo, root's keys apply"},
	{"Too many authentication failures", "name the key in ~/.ssh/config, with IdentitiesOnly"},
	{"Unable to negotiate", "the client and the server need an algorithm in common"},
	{"bad configuration options", "correct the SSH configuration"},
	{"Bad owner or permissions", "correct the SSH configuration"},
	{"Please login as", "name that user in the destination"},
}

func sshFailure(said string) error {
	for _, refusal := range sshRefusals {
		if strings.Contains(said, refusal.sign) {
			return permanentError{fmt.Errorf("ssh failed: %s; %s", said, refusal.advice)}
		}
	}
	return errors.New("ssh failed: " + said)
}
