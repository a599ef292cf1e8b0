package nccllog

import (
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/vmtopo/vmtopo/internal/base/lazy"
	"github.com/vmtopo/vmtopo/internal/base/list"
	"github.com/vmtopo/vmtopo/internal/base/paste"
)

// Log is what a job's records say about its transports.
type Log struct {
	Version     string    // "2.28.9+cuda13.0"
	Processes   []Process // in the order of their first records
	Connections []Connection
	Warnings    []string // each distinct one once
	// Informs says that there are INFO records, and Started that one of them ends NCCL's start.
	Informs, Started bool
	Algorithms       []string // the values of NCCL_ALGO
	// Excess says that there were more processes, or more different connections or warnings, than are kept.
	Excess bool
}

// Process is what one process found.
type Process struct {
	Host, PID string
	Network   string   // "IB", "Socket" or a plugin's name
	NICs      []string // the RDMA devices that it may use; nil if it did not say
	// WithoutGDR are the devices that cannot reach GPU memory at all.
	WithoutGDR []string
	// HCAs names the devices by NCCL's index, whether or not they can.
	HCAs map[int]string
	// TooFar says that NCCL turned GPUDirect RDMA off for some pair because of
	// its distance. That is usual for a GPU and another GPU's NIC.
	TooFar bool
	Graph  Graph
}

var (
	version   = lazy.Regexp(`[NR]CCL version:? +(\d[\w.+-]*)`)
	network   = lazy.Regexp(`^Using network (\S+)`)
	nicList   = lazy.Regexp(`^NET/IB\w* ?: (?:Using|No device found)`)
	nicEntry  = lazy.Regexp(`\[\d+\] ?([\w.+-]+)(?::-?\d+)+/`)
	hcaGDR    = lazy.Regexp(`GPU Direct RDMA (Enabled|Disabled) for HCA (\d{1,4}) '([^']+)'`)
	tooFar    = lazy.Regexp(`^GPU Direct RDMA Disabled for GPU.*distance \d+ > \d+`)
	algorithm = lazy.Regexp(`NCCL_ALGO set by environment to (\S+)`)
)

func (l *Log) readVersion(text string) {
	if m := match(version, "CCL version", text); m != nil {
		l.Version = strings.Clone(m[1])
	}
}

// match tries pattern only on text that has the literal, which is many times faster on a long log.
func match(pattern func() *regexp.Regexp, literal, text string) []string {
	if !strings.Contains(text, literal) {
		return nil
	}
	return pattern().FindStringSubmatch(text)
}

func (l *Log) read(p *Process, message string) {
	l.readVersion(message)
	if m := match(network, "Using network", message); m != nil {
		p.Network = m[1]
	}
	m := match(algorithm, "NCCL_ALGO", message)
	if m != nil && len(l.Algorithms) < maxAlgorithms && !slices.Contains(l.Algorithms, m[1]) {
		l.Algorithms = append(l.Algorithms, m[1])
	}
	l.Informs = true
	l.Started = l.Started || strings.Contains(message, "Init COMPLETE")
	p.readGDR(message)
	p.Graph.read(message)
	if match(nicList, "NET/IB", message) != nil {
		p.NICs = []string{}
		for _, m := range nicEntry().FindAllStringSubmatch(message, -1) {
			// "+" joins merged ports, and "_dma" marks a NIC's Data Direct side.
			for name := range strings.SplitSeq(m[1], "+") {
				p.NICs = append(p.NICs, strings.TrimSuffix(name, "_dma"))
			}
		}
	}
}

func (p *Process) readGDR(message string) {
	p.TooFar = p.TooFar || match(tooFar, "Disabled for GPU", message) != nil
	m := match(hcaGDR, "for HCA", message)
	if m == nil {
		return
	}
	if p.HCAs == nil {
		p.HCAs = map[int]string{}
	}
	index, _ := strconv.Atoi(m[2]) // at most four digits
	p.HCAs[index] = m[3]
	if m[1] == "Disabled" && !slices.Contains(p.WithoutGDR, m[3]) {
		p.WithoutGDR = append(p.WithoutGDR, m[3])
	}
}

// OverNetwork returns the connections that go through a NIC.
func (l Log) OverNetwork() []Connection {
	return list.Filter(l.Connections, func(c Connection) bool { return c.Network != "" })
}

// Transports names the transports in use, such as "P2P" and "NET/IB", sorted.
func (l Log) Transports() []string {
	var names []string
	for _, c := range l.Connections {
		names = append(names, strings.TrimSuffix(c.Transport+"/"+c.Network, "/"))
	}
	slices.Sort(names)
	return slices.Compact(names)
}

// What is kept of a log is bounded, whatever its length.
const (
	maxProcesses   = 1 << 17
	maxConnections = 1 << 19 // different ones
	maxWarnings    = 10_000
	maxAlgorithms  = 16
	longestWarning = 2000
)

// Parse reads the records in text, and ignores the rest.
func Parse(text string) Log {
	var p Parser
	p.Read(paste.Lines(nil, text), func(_, _ string) {})
	return p.Log
}

// Parser reads a log in blocks of lines. Its zero value is ready to use.
type Parser struct {
	Log Log

	splitter    splitter
	processes   map[[2]string]int  // by host and process id, the index in Log.Processes
	connections map[Connection]int // the index in Log.Connections
	warned      map[string]bool
}

// Read adds the records in lines to p.Log. It gives other what the program itself
// printed, with its line ends: a line that records cut in two comes in two calls.
func (p *Parser) Read(lines []paste.Line, other func(source, text string)) {
	if p.processes == nil {
		p.processes, p.connections, p.warned = map[[2]string]int{}, map[Connection]int{}, map[string]bool{}
	}
	p.splitter.split(lines, p.record, func(source, text string) {
		if p.Log.Version == "" {
			p.Log.readVersion(text)
		}
		other(source, text)
	})
}

func (p *Parser) record(r Record) {
	process := p.process(r)
	message := strings.TrimSpace(r.Message)
	switch {
	case process == nil:
		p.Log.Excess = true
	case r.Level == "WARN":
		p.warn(message[:min(len(message), longestWarning)])
	default:
		// Without the copy, any word that is kept would keep its whole block in memory.
		message = strings.Clone(message)
		p.connect(process, message, r.Cut)
		p.Log.read(process, message)
	}
}

func (p *Parser) process(r Record) *Process {
	i, seen := p.processes[[2]string{r.Host, r.PID}]
	if !seen {
		i = len(p.Log.Processes)
		if i == maxProcesses {
			return nil
		}
		host, pid := strings.Clone(r.Host), strings.Clone(r.PID)
		p.processes[[2]string{host, pid}] = i
		p.Log.Processes = append(p.Log.Processes, Process{Host: host, PID: pid})
	}
	return &p.Log.Processes[i]
}

func (p *Parser) warn(message string) {
	switch {
	case p.warned[message]:
	case len(p.warned) == maxWarnings:
		p.Log.Excess = true
	default:
		message = strings.Clone(message)
		p.warned[message] = true
		p.Log.Warnings = append(p.Log.Warnings, message)
	}
}

func (p *Parser) connect(process *Process, message string, cut bool) {
	c, ok := parseConnection(message)
	// A line that lost its end may have lost its "/GDRDMA", and so says nothing.
	if !ok || cut && !c.GDR && c.Network != "" {
		return
	}
	c.Host = process.Host
	i, seen := p.connections[c]
	switch {
	case seen:
		p.Log.Connections[i].Repeats++
	case len(p.connections) == maxConnections:
		p.Log.Excess = true
	default:
		p.connections[c] = len(p.Log.Connections)
		p.Log.Connections = append(p.Log.Connections, c)
	}
}

// Connection is one end of a channel between two ranks.
type Connection struct {
	Host      string
	Transport string // "P2P", "SHM", "NET" or "COLLNET"
	Network   string // for NET and COLLNET, as in Process
	GDR       bool   // the NIC reads or writes GPU memory directly
	Sends     bool
	Rank      int // of this end, for NET; 0 if the line does not say
	Repeats   int // how many more connections are just like this one
}

// Count counts connections with their repeats.
func Count(connections []Connection) int {
	count := len(connections)
	for _, c := range connections {
		count += c.Repeats
	}
	return count
}

// parseConnection reads "Channel 00/0 : FROM[device] -> TO[device] [send] via NET/IB/0/GDRDMA".
// Such lines are most of a large log, so it uses no regular expression.
func parseConnection(message string) (Connection, bool) {
	kind, rest, _ := strings.Cut(message, " ")
	if kind != "Channel" && kind != "Ring" && kind != "CollNet" || leadingDigits(rest) == "" {
		return Connection{}, false
	}
	ends, via, _ := strings.Cut(rest, " via ")
	c := Connection{Sends: strings.Contains(message, "[send]")}
	for _, transport := range [...]string{"P2P", "SHM", "direct shared memory", "NET", "COLLNET"} {
		if strings.HasPrefix(via, transport) {
			c.Transport = transport
		}
	}
	switch c.Transport {
	case "direct shared memory":
		c.Transport = "SHM"
	case "NET", "COLLNET":
		if path, named := strings.CutPrefix(via, c.Transport+"/"); named {
			c.Network, _, _ = strings.Cut(path, "/")
			flags, _, _ := strings.Cut(path[len(c.Network):], " ")
			c.GDR = strings.Contains(flags, "/GDRDMA")
		}
		c.Rank = ownRank(ends, c.Sends)
	}
	return c, c.Transport != ""
}

// ownRank reads "CHANNEL : FROM[device] -> TO[device]".
func ownRank(ends string, sends bool) int {
	_, pair, _ := strings.Cut(ends, ": ")
	from, own, found := strings.Cut(pair, " -> ")
	if sends {
		own = from
	}
	rank, err := strconv.Atoi(leadingDigits(own))
	if !found || err != nil {
		return 0
	}
	return rank
}

const digits = "0123456789"

func leadingDigits(text string) string { return text[:len(text)-len(strings.TrimLeft(text, digits))] }
