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
	{name: "counters/link_downed", limit: 1<<8 - 1, status: finding.Fail, remedy: cableRemedy},
	{name: "counters/link_error_recovery", limit: 1<<8 - 1, status: finding.Warn, remedy: cableRemedy},
	{name: "counters/symbol_error", limit: 1<<16 - 1, status: finding.Warn, remedy: cableRemedy},
	{name: "counters/port_rcv_errors", limit: 1<<16 - 1, status: finding.Warn, remedy: cableRemedy},
	{name: "counters/local_link_integrity_errors", limit: 1<<4 - 1, status: finding.Warn, remedy: cableRemedy},
	{name: "counters/excessive_buffer_overrun_errors", limit: 1<<4 - 1, status: finding.Warn, remedy: cableRemedy},
	{name: "counters/port_rcv_remote_physical_errors", limit: 1<<16 - 1, status: finding.Warn, remedy: peerRemedy},
	{name: "counters/port_xmit_discards", limit: 1<<16 - 1, status: finding.Warn, remedy: lossRemedy},
	{name: "counters/port_xmit_constraint_errors", limit: 1<<8 - 1, status: finding.Warn, remedy: keyRemedy},
	{name: "counters/port_rcv_constraint_errors", limit: 1<<8 - 1, status: finding.Warn, remedy: keyRemedy},

	// mlx5
	{name: "hw_counters/rx_icrc_encapsulated", status: finding.Warn, remedy: cableRemedy},
	{name: "hw_counters/out_of_sequence", status: finding.Warn, remedy: lossRemedy},
	{name: "hw_counters/packet_seq_err", status: finding.Warn, remedy: lossRemedy},
	{name: "hw_counters/implied_nak_seq_err", status: finding.Warn, remedy: lossRemedy},
	{name: "hw_counters/local_ack_timeout_err", status: finding.Warn, remedy: lossRemedy},
	{name: "hw_counters/req_transport_retries_exceeded", status: finding.Warn, remedy: lossRemedy},

	// Soft-RoCE
	{name: "hw_counters/link_downed", status: finding.Fail, remedy: cableRemedy},
	{name: "hw_counters/out_of_seq_request", status: finding.Warn, remedy: lossRemedy},
	{name: "hw_counters/rcvd_seq_err", status: finding.Warn, remedy: lossRemedy},
	{name: "hw_counters/retry_exceeded_err", status: finding.Warn, remedy: lossRemedy},
}

// ethernetCounters are files of a RoCE port's interface, which is what counts an Ethernet link's faults.
var ethernetCounters = []counter{
	{name: "carrier_down_count", status: finding.Fail, remedy: cableRemedy},
	{name: "statistics/rx_crc_errors", status: finding.Warn, remedy: cableRemedy},
}

// port is one port of an RDMA device.
type port struct{ device, number string }

func (p port) String() string { return p.device + " port " + p.number }

func (p port) file(name string) string { return path.Join(p.device, "ports", p.number, name) }

// ports returns the ports of an RDMA device, in order.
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
