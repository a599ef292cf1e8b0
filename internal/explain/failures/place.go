package failures

import (
	"bytes"

	"github.com/vmtopo/vmtopo/internal/base/lazy"
	"github.com/vmtopo/vmtopo/internal/check/finding"
)

// pciAddress also takes the form without a function that an Xid has.
var pciAddress = lazy.Regexp(`\b[0-9a-f]{4,8}:[0-9a-f]{2}:[0-9a-f]{2}(?:\.[0-7]|\))`)

// device returns the PCI address that a message is about, or "". Linux and QEMU mostly put it before the message.
func (m match) device() string {
	switch m.failure.id {
	case finding.FailureStart, finding.FailureBAR, finding.FailureKernel, finding.FailureTopologyFile:
	default:
		return ""
	}
	address := pciAddress().Find(m.text)
	earlier := pciAddress().FindAll(m.before, -1)
	if len(earlier) > 0 {
		address = earlier[len(earlier)-1]
	}
	return string(bytes.TrimSuffix(address, []byte(")")))
}

// host returns known or else the name that the line gives its machine, or "". It knows the starts
// of lines from NCCL ("HOST:PID:TID [GPU]"), nccl-tests ("HOST: Test") and syslog ("HOST kernel:").
func (m match) host(known string) string {
	if known != "" {
		return known
	}
	following := m.text
	for rest := m.before; len(rest) > 0; {
		rest = bytes.TrimRight(rest, " ")
		start := bytes.LastIndexByte(rest, ' ') + 1
		word := rest[start:]
		switch {
		case bytes.HasPrefix(following, []byte("Test ")) && bytes.HasSuffix(word, []byte(":")):
			return nameEnding(word[:len(word)-1])
		case isSyslogTag(following) && !bytes.ContainsAny(word, ":]"):
			return nameEnding(word)
		case isGPUNumber(following):
			name, ok := cutProcess(word)
			if ok {
				return nameEnding(name)
			}
		}
		rest, following = rest[:start], word
	}
	return ""
}

func isSyslogTag(word []byte) bool {
	return string(word) == "kernel:" ||
		bytes.HasPrefix(word, []byte("libvirtd[")) || bytes.HasPrefix(word, []byte("virtqemud["))
}

func isGPUNumber(word []byte) bool { return string(bytes.Trim(word, "[-0123456789")) == "]" }

// cutProcess takes ":PID:TID" off the end of word.
func cutProcess(word []byte) (name []byte, ok bool) {
	for range 2 {
		word, ok = bytes.CutSuffix(bytes.TrimRight(word, "0123456789"), []byte(":"))
		if !ok {
			return nil, false
		}
	}
	return word, true
}

// nameEnding returns the host name at the end of word, without a launcher's tag that is stuck to it.
func nameEnding(word []byte) string {
	return string(word[bytes.LastIndexAny(word, `:>])"'`)+1:])
}
