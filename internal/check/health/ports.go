package health

import (
	"path"
	"slices"
	"strings"

	"github.com/vmtopo/vmtopo/internal/base/list"
	"github.com/vmtopo/vmtopo/internal/check/finding"
)

const (
	cableRemedy = "check the cable, its transceivers and the switch's port"
	lossRemedy  = "packets were lost or the peer stopped answering; " +
		"check the switches' drop counters, and on RoCE PFC, ECN and the MTU"
	peerRemedy = "check the links between the switch and the peer"
	keyRemedy  = "check the partition keys in the subnet manager"
)

// portCounters are named by their files in a port's folder. Those in counters/ are
// InfiniBand's PortCounters, which stop at their largest value. Counts of congestion
// (port_xmit_wait, CNPs, ECN marks) and of receivers not yet ready are left out:
// they rise on a healthy fabric under load.
var portCounters = []counter{
	{"counters/link_downed", finding.Fail, cableRemedy, 8},
	{"counters/link_error_recovery", finding.Warn, cableRemedy, 8},
	{"counters/symbol_error", finding.Warn, cableRemedy, 16},
	{"counters/port_rcv_errors", finding.Warn, cableRemedy, 16},
	{"counters/local_link_integrity_errors", finding.Warn, cableRemedy, 4},
	{"counters/excessive_buffer_overrun_errors", finding.Warn, cableRemedy, 4},
	{"counters/port_rcv_remote_physical_errors", finding.Warn, peerRemedy, 16},
	{"counters/port_xmit_discards", finding.Warn, lossRemedy, 16},
	{"counters/port_xmit_constraint_errors", finding.Warn, keyRemedy, 8},
	{"counters/port_rcv_constraint_errors", finding.Warn, keyRemedy, 8},

	// mlx5
	{"hw_counters/rx_icrc_encapsulated", finding.Warn, cableRemedy, 0},
	{"hw_counters/out_of_sequence", finding.Warn, lossRemedy, 0},
	{"hw_counters/packet_seq_err", finding.Warn, lossRemedy, 0},
	{"hw_counters/implied_nak_seq_err", finding.Warn, lossRemedy, 0},
	{"hw_counters/local_ack_timeout_err", finding.Warn, lossRemedy, 0},
	{"hw_counters/req_transport_retries_exceeded", finding.Warn, lossRemedy, 0},

	// Soft-RoCE
	{"hw_counters/link_downed", finding.Fail, cableRemedy, 0},
	{"hw_counters/out_of_seq_request", finding.Warn, lossRemedy, 0},
	{"hw_counters/rcvd_seq_err", finding.Warn, lossRemedy, 0},
	{"hw_counters/retry_exceeded_err", finding.Warn, lossRemedy, 0},
}

// ethernetCounters are files of a RoCE port's interface, which is what counts an Ethernet link's faults.
var ethernetCounters = []counter{
	{"carrier_down_count", finding.Fail, cableRemedy, 0},
	{"statistics/rx_crc_errors", finding.Warn, cableRemedy, 0},
}

type port struct{ device, number string }

func (p port) String() string { return p.device + " port " + p.number }

func (p port) file(name string) string { return path.Join(p.device, "ports", p.number, name) }

func (r Reading) ports(device string) []port {
	var ports []port
	for file := range r.rdma {
		rest, ofDevice := strings.CutPrefix(file, device+"/ports/")
		number, isState := strings.CutSuffix(rest, "/state")
		if ofDevice && isState {
			ports = append(ports, port{device, number})
		}
	}
	slices.SortFunc(ports, func(a, b port) int { return strings.Compare(a.number, b.number) })
	return ports
}

func (r Reading) isActive(p port) bool { return r.rdma[p.file("state")] == "4: ACTIVE" }

func (r Reading) activePorts(device string) []port {
	return list.Filter(r.ports(device), r.isActive)
}

func (m Machine) portErrors() finding.List {
	check := finding.Check{ID: finding.BenchCounters, Noun: "port", Expected: "no port error during the run"}
	for _, rail := range m.Rails {
		ports := m.Before.activePorts(rail)
		if len(ports) == 0 {
			check.Skip(rail, "port errors are unknown: sysfs showed no active port before the run")
		}
		for _, p := range ports {
			m.judgePort(&check, p)
		}
	}
	return check.Findings()
}

func (m Machine) judgePort(check *finding.Check, p port) {
	var t tally
	if !m.After.isActive(p) {
		t.note(counter{status: finding.Fail, remedy: cableRemedy}, "it is no longer active")
	}
	compared := 0
	compare := func(c counter, file string, before, after files) {
		value, exists := before[file]
		if exists {
			c.name = path.Base(c.name)
			t.add(c, value, after[file])
			compared++
		}
	}
	for _, c := range portCounters {
		compare(c, p.file(c.name), m.Before.rdma, m.After.rdma)
	}
	if compared == 0 {
		t.unknown = append(t.unknown, "its driver has no RDMA error counter that vmtopo knows")
	}
	netdev := m.Before.ownInterface(p)
	for _, c := range ethernetCounters {
		compare(c, netdev+"/"+c.name, m.Before.net, m.After.net)
	}
	t.report(check, finding.Subject{Text: p.String()}, "no new port error")
}
