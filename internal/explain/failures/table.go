// Package failures recognises known failures in the logs of GPU jobs, QEMU,
// libvirt and Linux. What it knows is one table, with a file for each subject.
// Start at Log.
package failures

import (
	"slices"

	"github.com/vmtopo/vmtopo/internal/base/list"
	"github.com/vmtopo/vmtopo/internal/check/finding"
)

// table is in order of precedence: of two entries that match at one place in a line, the earlier one has it.
func table() []*failure {
	return slices.Concat(
		withID(finding.FailureStart, startFailures...),
		withID(finding.FailureBAR, barFailures...),
		withID(finding.FailureKernel, kernelFailures...),
		withID(finding.FailureCompletion, completionFailures...),
		withID(finding.FailureRegistration, registrationFailures...),
		withID(finding.FailureConnection, rdmaConnectionFailures...),
		withID(finding.FailureCUDA, cudaFailures...),
		withID(finding.FailureConnection, tcpFailures...),
		withID(finding.FailureJob, jobFailures...),
		withID(finding.FailureNICFilter, nicFilter),
		withID(finding.FailureSockets, socketFallbacks...),
		withID(finding.FailureSharedMemory, sharedMemory),
		withID(finding.FailureTopologyFile, topologyFileFailures...),
		withID(finding.FailureNoMPI, withoutMPI),
		withID(finding.FailureStart, startSymptoms...),
		withID(finding.FailureKernel, kernelSymptoms...),
		withID(finding.FailureJob, jobSymptoms...),
	)
}

func withID(id finding.ID, entries ...failure) []*failure {
	return list.Map(entries, func(f failure) *failure {
		f.id = id
		return &f
	})
}

// failure is one entry of the table.
type failure struct {
	id     finding.ID
	weight weight

	// lines are the ways in which programs word the failure. Any one is enough.
	lines signatures
	// given are lines that the same host must all have printed before.
	given signatures
	// undoneBy are later lines that withdraw the failure, for the same host, PCI address and first group.
	undoneBy signatures

	meaning string // what the line proves, as a clause
	causes  string // what is likely behind it
	advice  string
	command string // optional
}

const (
	readDmesg = "sudo dmesg | vmtopo explain -"
	checkHost = "vmtopo check"
)

// weight says whether a failure fails, and where it stands among others.
type weight int

const (
	fatal     weight = iota // fails, and comes first
	secondary               // fails, and may be the effect of a fatal one
	symptom                 // fails, but is shown only when nothing else does
	warning                 // the job or the guest goes on
)

type signature struct {
	program program
	// pattern is a regular expression that begins with at least keyLength bytes of plain text.
	pattern string
}

type signatures []signature

type program int

const (
	cudaSamples program = iota
	libvirt
	linux
	mpich
	nccl
	ncclTests
	nvidiaDriver
	nvidiaSMI
	openMPI
	perftest
	pyTorch
	qemu
	slurm
)
