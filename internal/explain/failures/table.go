// Package failures recognises known failures in the logs of GPU jobs, QEMU,
// libvirt and Linux. What it knows is one table, with a file for each subject.
// Start at Scanner.
package failures

import (
	"slices"

	"github.com/vmtopo/vmtopo/internal/check/finding"
)

// table is in order of precedence: of two entries that match at one place in a line, the earlier one has it.
var table = slices.Concat(
	startFailures, kernelFailures, rdmaFailures, cudaFailures, jobFailures, slowPaths,
	startSymptoms, kernelSymptoms, jobSymptoms, soundLogs,
)

// failure is one entry of the table.
type failure struct {
	id     finding.ID
	weight weight

	// signatures are the ways in which programs word the failure. Any one is enough.
	signatures []signature
	// given are lines that the same host must all have printed before.
	given []signature
	// undoneBy are later lines that withdraw the failure, for the same host, PCI address and first group.
	undoneBy []signature

	meaning string // what the line proves, as a clause
	causes  string // what is likely behind it
	next    finding.Remedy
}

// weight says whether a failure fails, and where it stands among others.
type weight int

const (
	fatal     weight = iota // fails, and comes first
	secondary               // fails, and may be the effect of a fatal one
	symptom                 // fails, but is shown only when nothing else does
	warning                 // the job or the guest goes on
	harmless                // only shows what kind of log this is
)

// signature is one wording of a message.
type signature struct {
	// source is the program and the file that prints the message.
	source string
	// pattern is a regular expression that begins with at least keyLength bytes of plain text.
	pattern string
	// example is a whole line that must match.
	example string
}
