package explain

import (
	"regexp"
	"slices"
	"strings"

	"github.com/vmtopo/vmtopo/internal/explain/failures"
	"github.com/vmtopo/vmtopo/internal/nccl/nccltests"
)

var (
	// notHost matches the sources that are ranks, processes, parallel shells, or the first word of a remark.
	notHost = regexp.MustCompile(`^(?:|(?:rank)?[\d,]+|.*pid=.*|[A-Z][a-z]+|pdsh@.*|clush)$`)
	// shellReport is what pdsh and clush say of a host, after their own name.
	shellReport = regexp.MustCompile(`(?m)^([\w.-]+): (.+)`)
)

func isHost(source string) bool { return !notHost.MatchString(source) }

// sortOut tells the outputs that hold something of a known kind from the others.
func sortOut(outputs []*output) (read, unread []*output) {
	if len(outputs) == 1 {
		return outputs, nil
	}
	for _, o := range outputs {
		var trial File
		if trial.readOutput(o.text.String(), nil) == nil && len(trial.kinds) == 0 && len(trial.gaps) == 0 {
			unread = append(unread, o)
		} else {
			read = append(read, o)
		}
	}
	return read, unread
}

// nameSilentHosts notes the hosts that gave nothing readable where each should have, unless a known failure names them.
func (f *File) nameSilentHosts(read, unread []*output, known *failures.Scanner) {
	// Of a job across machines, only the first rank prints results.
	oneForAll := slices.ContainsFunc(f.runs, func(r from[nccltests.Run]) bool {
		return len(r.value.Hosts) > 1 || len(r.value.Hosts) == 0 && len(read) == 1
	})
	if oneForAll || !slices.ContainsFunc(read, func(o *output) bool { return isHost(o.source) }) {
		return
	}
	done := map[string]bool{}
	for _, o := range read {
		done[o.source] = true
	}
	name := func(host, said string) {
		if said != "" && !done[host] && !known.Blames(host) {
			done[host] = true
			f.lacks("%s gave nothing that can be judged, while other hosts did; its output begins %.120q", host, said)
		}
	}
	for _, o := range unread {
		text := strings.TrimSpace(o.text.String())
		switch {
		case isHost(o.source):
			first, _, _ := strings.Cut(text, "\n")
			name(o.source, first)
		case o.source == "clush" || strings.HasPrefix(o.source, "pdsh@"):
			for _, m := range shellReport.FindAllStringSubmatch(text, -1) {
				name(m[1], m[2])
			}
		}
	}
}
