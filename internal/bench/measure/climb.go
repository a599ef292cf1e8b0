package measure

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"sync"

	"github.com/vmtopo/vmtopo/hostscan"
	"github.com/vmtopo/vmtopo/internal/bench/ladder"
	"github.com/vmtopo/vmtopo/internal/check/finding"
	"github.com/vmtopo/vmtopo/internal/machine/shell"
	"github.com/vmtopo/vmtopo/internal/runner/messages"
	"github.com/vmtopo/vmtopo/internal/topo"
)

var rungTitles = map[ladder.Stage]string{
	ladder.Copy: "copies between host and GPU", ladder.NICHost: "RDMA writes with host memory",
	ladder.NICGPU: "RDMA writes with GPU memory", ladder.Together: "RDMA writes on all NICs at once",
}

// setUpLadder describes the members. With nccl-tests there are none, and the ladder stays empty.
func (s *session) setUpLadder() {
	for i, m := range s.members {
		hardware := bareMetal(m.host)
		if i == 0 {
			hardware = s.hardware()
		}
		s.out.ladder.Machines = append(s.out.ladder.Machines, ladder.Describe(ladder.Source{
			Name: m.Name(), Scan: m.host, Hardware: hardware, Inventory: m.inventory, NICs: s.ladderNICs(m.host, hardware, m.inventory.Ports),
		}))
	}
}

// checkFilter warns where NCCL_IB_HCA leaves a machine none of its RDMA devices, as a mistyped name does.
func (s *session) checkFilter() {
	hca, isSet := s.setting("NCCL_IB_HCA")
	for _, m := range s.members {
		var names []string
		for _, d := range rdmaDevices(m.inventory.Ports) {
			names = append(names, d.RDMA.Name)
		}
		if isSet && len(names) > 0 && len(s.nicsOf(m)) == 0 {
			s.add(finding.BenchNICs, finding.Warn, m.Name(), "a filter that matches a NIC",
				fmt.Sprintf("NCCL_IB_HCA=%s matches none of %s", hca, clip(strings.Join(names, ", "))), "correct --env NCCL_IB_HCA, or leave it out")
		}
	}
}

// hardware is what lies under the first machine, or nil if that is unknown.
func (s *session) hardware() *ladder.Hardware {
	if s.Hardware != nil {
		return s.Hardware
	}
	return bareMetal(s.machine)
}

// bareMetal returns nil for a scan that looks like a guest's: it has a hypervisor's bridges, or a GPU without a port above it.
func bareMetal(scan *hostscan.Host) *ladder.Hardware {
	const qemu, vmware = 0x1b36, 0x15ad
	isInvented := func(d hostscan.Device) bool {
		return d.ID.Vendor == qemu || d.ID.Vendor == vmware || d.Kind() == hostscan.KindGPU && d.Parent == nil && !d.Integrated
	}
	if slices.ContainsFunc(scan.Devices, isInvented) {
		return nil
	}
	return &ladder.Hardware{Host: scan, Live: true}
}

// ladderNICs returns a machine's rails, those that are down too.
func (s *session) ladderNICs(scan *hostscan.Host, hardware *ladder.Hardware, offered []messages.Port) []hostscan.Device {
	nics := slices.DeleteFunc(scan.OfKind(hostscan.KindNIC), topo.OnVFIO)
	switch {
	case len(nics) == 0:
		nics = rdmaDevices(offered)
		scan = &hostscan.Host{Devices: nics}
	case len(ownGPUs(scan)) == 0:
	case hardware != nil && hardware.OnHost != nil:
		nics = nearestOnHost(hardware, ownGPUs(scan), nics)
	default:
		nics = nearestNICs(scan)
	}
	if hca, set := s.setting("NCCL_IB_HCA"); set {
		return namedNICs(scan, hca)
	}
	return nics
}

// nearestOnHost is nearestNICs for a guest whose host is known. A NIC that the plan gave to a GPU stays in.
func nearestOnHost(hardware *ladder.Hardware, gpus, nics []hostscan.Device) []hostscan.Device {
	var passed []hostscan.Device
	for _, nic := range nics {
		if d := hardware.Device(nic.Address); d != nil {
			passed = append(passed, *d)
		}
	}
	var chosen []hostscan.Address
	for _, gpu := range gpus {
		if d := hardware.Device(gpu.Address); d != nil {
			chosen = append(chosen, topo.Addresses(topo.Nearest(hardware.Host, d.Address, passed))...)
		}
	}
	if len(chosen) == 0 {
		return nics
	}
	paired := slices.Collect(maps.Values(hardware.Pairs))
	return topo.Filter(nics, func(nic hostscan.Device) bool {
		d := hardware.Device(nic.Address)
		return d != nil && slices.Contains(chosen, d.Address) || slices.Contains(paired, nic.Address)
	})
}

// rdmaDevices lists the RDMA devices that libibverbs offers, in name order, as a scan would.
func rdmaDevices(ports []messages.Port) (devices []hostscan.Device) {
	byName := map[string][]hostscan.RDMAPort{}
	for _, port := range ports {
		byName[port.Device] = append(byName[port.Device], hostscan.RDMAPort{Number: port.Number})
	}
	for _, name := range slices.Sorted(maps.Keys(byName)) {
		devices = append(devices, hostscan.Device{RDMA: &hostscan.RDMA{Name: name, Ports: byName[name]}})
	}
	return devices
}

// climb runs the rungs below NCCL. An error means that the benchmark cannot go on.
func (s *session) climb(ctx context.Context) error {
	for _, stage := range ladder.Stages {
		if err := s.climbRung(ctx, stage); err != nil {
			return err
		}
	}
	return nil
}

func (s *session) climbRung(ctx context.Context, stage ladder.Stage) error {
	within, across := s.out.ladder.Jobs(stage)
	jobs := slices.Concat(within, across)
	if len(jobs) == 0 {
		return nil
	}
	done := s.announce(fmt.Sprintf("%s: %s", stage, rungTitles[stage]))
	parts := make([][]part, len(jobs))
	hasTwins := len(s.distinctMembers()) < len(s.members)
	var running sync.WaitGroup
	for i, job := range jobs {
		if i >= len(within) || hasTwins {
			running.Wait()
		}
		var members []*member
		for _, machine := range job.Machines {
			members = append(members, s.members[machine])
		}
		running.Go(func() { parts[i] = s.converse(ctx, members, slices.Concat([]string{"env"}, s.Env), job.Task) })
	}
	running.Wait()
	done()
	path, err := s.keep(string(stage), attemptOf(slices.Concat(parts...)))
	if err != nil {
		return err
	}
	for i, job := range jobs {
		if err := s.recordRung(stage, job, parts[i], path); err != nil {
			return err
		}
	}
	return nil
}

// recordRung hands a job's replies to the ladder, or says why there are none.
func (s *session) recordRung(stage ladder.Stage, job ladder.Job, parts []part, log string) error {
	a := attemptOf(parts)
	problem, remedy := a.stated, "read "+log
	switch {
	case errors.Is(a.err, shell.ErrTimeout):
		problem, remedy = fmt.Sprintf("%s after %v", problem, s.Timeout), "if it was only slow, raise --bench-timeout; the log is "+log
	case a.err != nil:
		return fmt.Errorf("%s: %w; the output so far is in %s", rungTitles[stage], a.err, log)
	case problem == "":
		var replies []messages.Reply
		for _, p := range parts {
			replies = append(replies, *p.reply)
		}
		err := s.out.ladder.Record(job, replies)
		if err == nil {
			return nil
		}
		problem = err.Error()
	}
	s.unfinished = append(s.unfinished, ladder.Shortfall{Stage: stage, OnFirst: slices.Max(job.Machines) == 0, OwnRemedy: true, Finding: finding.Finding{
		ID: finding.BenchRun, Status: finding.Fail, Subject: rungTitles[stage], Expected: "a run to the end", Observed: clip(problem), Remedy: finding.Advise(remedy),
	}})
	return nil
}

// judgeLadder puts the lower rungs' findings ahead of NCCL's. It comes last,
// so that a fault on a peer or on the way there does not count against the first machine.
func (s *session) judgeLadder() {
	s.compareSettings()
	if len(s.members) == 0 {
		return
	}
	var base *ladder.Saved
	if s.Baseline != nil {
		base = &s.Baseline.Ladder
	}
	judged := s.out.ladder.Judge(base, s.PassMark)
	s.out.Charts = judged.Charts
	shortfalls := slices.Concat(s.unfinished, judged.Shortfalls)
	lowest := s.lowestRung(shortfalls, judged.Unjudged)
	s.out.broken = judged.Broken
	var unfinished finding.List
	for _, each := range s.unfinished {
		unfinished = append(unfinished, each.Finding)
	}
	s.out.Findings = slices.Concat(unfinished, judged.Findings, s.out.Findings, finding.List{lowest})
	if slices.ContainsFunc(shortfalls, func(f ladder.Shortfall) bool { return f.OnFirst && f.Status == finding.Fail }) {
		s.proof.oneGuest = false
	}
}

// compareSettings reads the first machine's ACS and ATS, for a new baseline and against a given one.
func (s *session) compareSettings() {
	nics := s.ladderNICs(s.machine, s.hardware(), nil)
	s.out.settings = ladder.SettingsOf(s.hardware(), ownGPUs(s.machine), nics)
	if s.Baseline == nil || len(nics) == 0 {
		return
	}
	var names []string
	for _, nic := range nics {
		names = append(names, topo.NamesOf(s.machine).Full(nic.Address))
	}
	s.out.Findings = append(s.out.Findings, s.out.settings.Against(s.Baseline.Settings, names)...)
}
