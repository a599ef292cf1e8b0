package seed

import (
	"encoding/json"
	"errors"
	"strings"
	"unicode"

	"go.yaml.in/yaml/v3"

	"github.com/vmtopo/vmtopo/internal/base/list"
)

// The first lines by which cloud-init knows a form of user data, as in its handlers/__init__.py.
const (
	cloudConfigHeader = "#cloud-config"
	archiveHeader     = "#cloud-config-archive"
	jsonPatchHeader   = "#cloud-config-jsonp"
	jinjaHeader       = "## template: jinja"
	scriptHeader      = "#!"
	boothookHeader    = "#cloud-boothook"
	includeHeader     = "#include"
	partHandlerHeader = "#part-handler"
)

// headers lists each before any that it begins with.
var headers = []string{
	archiveHeader, jsonPatchHeader, cloudConfigHeader, jinjaHeader,
	scriptHeader, boothookHeader, includeHeader, partHandlerHeader,
}

// parseUserData returns the text for the seed, which is the user's from its first line that is not blank.
func parseUserData(text string) (string, error) {
	if err := checkUTF8(text); err != nil {
		return "", err
	}
	// cloud-init finds a header after blanks, but a script or a template then fails.
	trimmed := strings.TrimLeftFunc(text, unicode.IsSpace)
	if trimmed == "" {
		return "", errors.New("it is empty; fill it in, or leave the flag out")
	}
	if mimeStart.MatchString(trimmed) {
		return trimmed, checkMIME(trimmed)
	}
	return trimmed, checkByHeader(text)
}

func headerOf(text string) string {
	start := strings.ToLower(strings.TrimSpace(text))
	header, _ := list.Find(headers, func(header string) bool { return strings.HasPrefix(start, header) })
	return header
}

func checkByHeader(text string) error {
	switch headerOf(text) {
	case "":
		return errors.New("cloud-init would ignore it, since its first line does not say what it is; " +
			"start it with #cloud-config, or a script with #!/bin/sh")
	case cloudConfigHeader:
		return checkCloudConfig(text)
	case archiveHeader:
		return checkArchive(text)
	case jsonPatchHeader:
		if !json.Valid([]byte(strings.TrimSpace(text)[len(jsonPatchHeader):])) {
			return errors.New("what follows " + jsonPatchHeader + " is not valid JSON; correct that")
		}
	case jinjaHeader:
		return checkTemplate(text)
	}
	return nil
}

func checkCloudConfig(text string) error {
	root, err := parseYAML(text)
	switch {
	case err != nil || root == nil:
		return err
	case root.Kind != yaml.MappingNode:
		return errors.New("a cloud-config holds keys, such as 'packages:'; start a script with #!/bin/sh instead")
	case lookup(root, "network") != nil:
		return errors.New("cloud-init ignores 'network:' in user data; move that to a file for --network-config")
	}
	return nil
}

func checkArchive(text string) error {
	root, err := parseYAML(text)
	if err == nil && root != nil && root.Kind != yaml.SequenceNode {
		return errors.New("an archive holds a list of parts; start keys such as 'packages:' with #cloud-config instead")
	}
	return err
}

func checkTemplate(text string) error {
	_, body, _ := strings.Cut(strings.TrimSpace(text), "\n")
	startsWithJinja := strings.HasPrefix(strings.TrimSpace(body), "{")
	if headerOf(body) == "" && !startsWithJinja {
		return errors.New("cloud-init would ignore this template; " +
			"make its second line #cloud-config, or #!/bin/sh for a script")
	}
	return nil
}

// maySetUsers reports whether user data may replace the image's list of users.
func maySetUsers(text string) bool {
	switch headerOf(text) {
	case scriptHeader, boothookHeader:
		return false
	case cloudConfigHeader:
		return strings.Contains(text, "users")
	}
	return text != ""
}
