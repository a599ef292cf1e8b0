package nccllog

import (
	"strconv"
	"strings"
)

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
