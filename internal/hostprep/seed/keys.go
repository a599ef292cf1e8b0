package seed

import (
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strings"

	"golang.org/x/crypto/ssh"

	"github.com/vmtopo/vmtopo/internal/base/paste"
)

// keyOptions are those of sshd(8). The parser takes any word before a key for an option,
// such as the host in a line of known_hosts, and sshd would then ignore the key.
var keyOptions = strings.Fields(`agent-forwarding cert-authority command environment expiry-time from
	no-agent-forwarding no-port-forwarding no-pty no-touch-required no-user-rc no-x11-forwarding
	permitlisten permitopen port-forwarding principals pty restrict tunnel user-rc verify-required x11-forwarding`)

var (
	privateKey = regexp.MustCompile(`BEGIN [A-Z0-9 ]*PRIVATE KEY|PuTTY-User-Key-File`)
	keyBody    = regexp.MustCompile(`\sAAAA[A-Za-z0-9+/]{60}`)
)

// parseKeys returns the keys as lines of authorized_keys. No problem quotes the text, which may be secret.
func parseKeys(text string) ([]string, error) {
	if privateKey.MatchString(text) {
		return nil, errors.New("it is a private key; give the public one, whose name ends in .pub")
	}
	var keys []string
	for i, line := range strings.Split(string(paste.Unwrap([]byte(text))), "\n") {
		line = strings.TrimSpace(line)
		if line == "" || strings.HasPrefix(line, "#") {
			continue
		}
		key, err := parseKey(line)
		if err != nil {
			return nil, fmt.Errorf("line %d %w", i+1, err)
		}
		keys = append(keys, key)
	}
	if len(keys) == 0 {
		return nil, errors.New("it holds no key; give a public key, such as ~/.ssh/id_ed25519.pub")
	}
	return keys, nil
}

func parseKey(line string) (string, error) {
	key, comment, options, _, err := ssh.ParseAuthorizedKey([]byte(line))
	if err != nil {
		return "", errors.New("is not a public key; each takes one whole line, as in 'ssh-ed25519 AAAA... comment'")
	}
	if _, isCertificate := key.(*ssh.Certificate); isCertificate {
		return "", errors.New("is a certificate; give the public key that it was issued for")
	}
	if keyBody.MatchString(comment) {
		return "", errors.New("holds two keys; put each on a line of its own")
	}
	for _, option := range options {
		name, _, _ := strings.Cut(option, "=")
		if !slices.Contains(keyOptions, strings.ToLower(name)) {
			return "", errors.New("has text before the key that is no option of sshd's; remove it")
		}
	}
	fields := []string{
		strings.Join(options, ","),
		strings.TrimSpace(string(ssh.MarshalAuthorizedKey(key))),
		strings.ToValidUTF8(comment, "?"),
	}
	return strings.TrimSpace(strings.Join(fields, " ")), nil
}
