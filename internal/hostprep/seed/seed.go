// Package seed makes the cloud-init seed of a guest: a NoCloud CD image. Start with [Read].
//
// The user's user data is the seed's user data, and vmtopo's part is its vendor data. That part
// is a script, since cloud-init would let each list of the user's, such as runcmd, replace ours.
package seed

import (
	"bytes"
	"cmp"
	"crypto/sha256"
	"errors"
	"fmt"
	"os"
	"strings"
	"unicode/utf8"

	"github.com/kdomanski/iso9660"
	"go.yaml.in/yaml/v3"

	"github.com/vmtopo/vmtopo/internal/base/exit"
	"github.com/vmtopo/vmtopo/internal/base/input"
	"github.com/vmtopo/vmtopo/internal/base/shellword"
	"github.com/vmtopo/vmtopo/templates"
)

// Files holds the paths that the user gave. Each may be left empty.
type Files struct {
	SSHKeys                 []string
	UserData, NetworkConfig string
}

// Seed is the content of the user's files, checked. The zero Seed holds vmtopo's part alone.
type Seed struct {
	keys                    []string // lines of authorized_keys
	userData, networkConfig string
}

// Read reads the files. Its error is bad input, and names the problems of all of them.
func Read(files Files) (Seed, error) {
	var seed Seed
	var problems []error
	for _, path := range files.SSHKeys {
		keys, err := readFile("--ssh-key", path, parseKeys)
		problems = append(problems, err)
		seed.keys = append(seed.keys, keys...)
	}
	var err error
	if files.UserData != "" {
		seed.userData, err = readFile("--user-data", files.UserData, parseUserData)
		problems = append(problems, err)
	}
	if files.NetworkConfig != "" {
		seed.networkConfig, err = readFile("--network-config", files.NetworkConfig, parseNetworkConfig)
		problems = append(problems, err)
	}
	return seed, exit.Input(errors.Join(problems...))
}

// Digest identifies the user's inputs, wherever their files lie and however those are encoded.
// vmtopo's part does not count, so a new release does not make a stored seed stale.
func (s Seed) Digest() string {
	inputs := fmt.Appendf(nil, "%x\n%x\n%x", strings.Join(s.keys, "\n"), s.userData, s.networkConfig)
	return fmt.Sprintf("sha256:%x", sha256.Sum256(inputs))
}

func readFile[T any](flag, path string, parse func(text string) (T, error)) (value T, err error) {
	// The message of a failed open would print the content, which may be secret.
	if strings.Contains(path, "\n") {
		return value, fmt.Errorf("%s takes the path of a file, and was given its content", flag)
	}
	file, err := os.Open(path)
	if err != nil {
		return value, fmt.Errorf("%s %s: %w", flag, path, errors.Unwrap(err))
	}
	defer func() { _ = file.Close() }()
	text, err := input.Read(file)
	if err == nil {
		value, err = parse(string(text))
	}
	if err != nil {
		err = fmt.Errorf("%s %s: %w", flag, path, err)
	}
	return value, err
}

func checkUTF8(text string) error {
	for i, line := range strings.Split(text, "\n") {
		if !utf8.ValidString(line) {
			return fmt.Errorf("line %d is not UTF-8; save the file as UTF-8", i+1)
		}
	}
	return nil
}

// Image returns the seed as an ISO image with the label cidata. It holds the user's secrets.
//
// cloud-init sets a guest up once for each instanceID. With a new one it does so again,
// and also draws new SSH host keys.
func (s Seed) Image(guestName, instanceID string) (image []byte, err error) {
	files, err := s.files(guestName, instanceID)
	if err != nil {
		return nil, err
	}
	// The writer keeps the files in a temporary folder of mode 0700.
	writer, err := iso9660.NewWriter()
	if err != nil {
		return nil, err
	}
	defer func() { err = errors.Join(err, writer.Cleanup()) }()
	for name, text := range files {
		if err := writer.AddFile(strings.NewReader(text), name); err != nil {
			return nil, err
		}
	}
	var iso bytes.Buffer
	err = writer.WriteTo(&iso, "cidata")
	return iso.Bytes(), err
}

func (s Seed) files(guestName, instanceID string) (map[string]string, error) {
	metaData, err := yaml.Marshal(struct {
		InstanceID string   `yaml:"instance-id"`
		Hostname   string   `yaml:"local-hostname"`
		Keys       []string `yaml:"public-keys,omitempty"`
	}{instanceID, hostname(guestName), s.keys})
	if err != nil {
		return nil, err
	}
	vendorData, err := s.vendorData()
	files := map[string]string{
		"meta-data":   string(metaData),
		"user-data":   cmp.Or(s.userData, "#cloud-config\n{}\n"),
		"vendor-data": vendorData,
	}
	if s.networkConfig != "" {
		files["network-config"] = s.networkConfig
	}
	return files, err
}

// hostname replaces the signs that a guest's name may have and a host's may not.
func hostname(guestName string) string {
	name := strings.NewReplacer("_", "-", "+", "-").Replace(guestName)
	return cmp.Or(strings.Trim(name, "-."), "guest")
}

type archivePart struct {
	Type     string `yaml:"type"`
	Filename string `yaml:"filename,omitempty"`
	Content  string `yaml:"content"`
}

func (s Seed) vendorData() (string, error) {
	shebang, body, _ := strings.Cut(templates.GuestSetup, "\n")
	script := shebang + "\nfiles_unit=" + shellword.Quote(templates.GuestUnit) + "\n" + body
	parts := []archivePart{{Type: "text/x-shellscript", Filename: "vmtopo-setup", Content: script}}
	if len(s.keys) > 0 && maySetUsers(s.userData) {
		// The keys of the meta data go to the default user, whom a users list of the user's
		// may leave out. Any setting under "user" makes cloud-init create that user all the same.
		// Its schema wants a name there, which only the image knows, so it is set only where needed.
		config, err := yaml.Marshal(map[string]map[string][]string{"user": {"ssh_authorized_keys": s.keys}})
		if err != nil {
			return "", err
		}
		parts = append(parts, archivePart{Type: "text/cloud-config", Content: "#cloud-config\n" + string(config)})
	}
	archive, err := yaml.Marshal(parts)
	return "#cloud-config-archive\n" + string(archive), err
}
