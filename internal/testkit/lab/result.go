package lab

import (
	"archive/tar"
	"bytes"
	"compress/gzip"
	"errors"
	"fmt"
	"io"
	"os"
	"strings"
	"testing"
)

// Result is what a stand-in guest reported.
type Result struct {
	// Stdout and Stderr are the script's, byte for byte.
	Stdout, Stderr string
	// StandIns maps each stand-in's address in the guest to the host address of
	// the hostdev that it replaces. The guest reads that from the stand-in's
	// BAR, so one whose BAR is unassigned or unreachable is absent.
	StandIns map[string]string
}

func readResult(t testing.TB, path string, standIns []standIn) Result {
	t.Helper()
	archive, err := os.ReadFile(path)
	check(t, err)
	files, err := untar(archive)
	if err != nil {
		t.Fatalf("the guest stopped without sending its results: %v", err)
	}
	if status := strings.TrimSpace(files["status"]); status != "0" {
		t.Fatalf("the guest's script exited with status %s:\n%s", status, files["stderr"])
	}

	hostByTag := map[string]string{}
	for _, s := range standIns {
		hostByTag[fmt.Sprintf("0x%016X", s.tag())] = s.host.String()
	}
	result := Result{Stdout: files["stdout"], Stderr: files["stderr"], StandIns: map[string]string{}}
	for line := range strings.Lines(files["stand-ins"]) {
		guest, tag, _ := strings.Cut(strings.TrimSpace(line), " ")
		if host, ok := hostByTag[tag]; ok {
			result.StandIns[guest] = host
		}
	}
	return result
}

func untar(archive []byte) (map[string]string, error) {
	// The firmware writes to every serial port before Linux starts.
	start := bytes.Index(archive, []byte("\x1f\x8b"))
	if start < 0 {
		return nil, errors.New("no archive on the serial port")
	}
	unzipped, err := gzip.NewReader(bytes.NewReader(archive[start:]))
	if err != nil {
		return nil, err
	}
	files := map[string]string{}
	for entries := tar.NewReader(unzipped); ; {
		header, err := entries.Next()
		if errors.Is(err, io.EOF) {
			return files, nil
		}
		if err != nil {
			return nil, err
		}
		data, err := io.ReadAll(entries)
		if err != nil {
			return nil, err
		}
		files[header.Name] = string(data)
	}
}
