// Package remedy turns the remedies of checks, which know no file names, into
// commands that work when pasted. Start at [Origin.Complete].
package remedy

import (
	"cmp"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"unicode"

	"github.com/vmtopo/vmtopo/generator/guest"
	"github.com/vmtopo/vmtopo/hostscan"
	"github.com/vmtopo/vmtopo/internal/base/list"
	"github.com/vmtopo/vmtopo/internal/base/shellword"
	"github.com/vmtopo/vmtopo/internal/check/finding"
	"github.com/vmtopo/vmtopo/internal/check/hostcheck"
	"github.com/vmtopo/vmtopo/internal/libvirt"
	"github.com/vmtopo/vmtopo/internal/machine"
	"github.com/vmtopo/vmtopo/internal/plan"
	"github.com/vmtopo/vmtopo/internal/tenancy"
	"github.com/vmtopo/vmtopo/internal/topo"
)

// Origin is a domain and its host, with the user's names for them.
type Origin struct {
	Host  *hostscan.Host
	Guest *guest.Layout
	XML   []byte

	File string // "" for a domain that the daemon at URI holds
	URI  string
	From string // "" for this machine
}

// For returns the origin of a domain on the target's host, which has been read as h.
func For(t *machine.Target, h *hostscan.Host, d machine.Domain) Origin {
	return Origin{Host: h, Guest: d.Layout, XML: d.XML, File: d.File, URI: d.URI, From: sourceOf(t)}
}

// sourceOf is for a target whose host has been read, and which therefore has a source.
func sourceOf(t *machine.Target) string {
	source, _ := t.Source()
	return source
}

// Complete puts the user's own files into each remedy that vmtopo carries out.
func (o Origin) Complete(findings finding.List) finding.List {
	switch {
	case o.File == "":
		findings = byPrepare(findings, o.dump(), []string{"-"}, o.From)
	case rereadable(o.File):
		findings = byPrepare(findings, "", []string{operand(o.File)}, o.From)
	}
	findings = slices.Clone(findings)
	byAdds := map[string]finding.Remedy{}
	for i, f := range findings {
		if f.Remedy.By != finding.NewPlan {
			continue
		}
		adds := f.Remedy.Adds
		if byAdds[adds].IsZero() {
			byAdds[adds] = o.regenerate(adds)
		}
		findings[i].Remedy.Advice, findings[i].Remedy.Command = byAdds[adds].Advice, byAdds[adds].Command
	}
	return findings
}

// regenerate gives the advice and the command that write the topology anew, with the selectors
// in adds. It tries the plan first, so as not to advise a command that would be refused.
func (o Origin) regenerate(adds string) finding.Remedy {
	kept, displaced := o.sortDevices()
	if len(displaced) > 0 && len(topo.GPUs(kept)) == 0 {
		scan := "vmtopo scan"
		if o.From != "" && rereadable(o.From) {
			scan += " " + shellword.Join("--from", o.From)
		}
		const advice = "find the domain's devices, and name them with --device when you generate from it with --base"
		return finding.Run(advice, scan)
	}
	advice, selectors := "write the topology anew", "base"
	if len(displaced) > 0 {
		advice += " without " + strings.Join(displaced, ", ") +
			" (add to --device any that 'vmtopo scan' shows elsewhere)"
		selectors = strings.Join(list.Map(topo.Addresses(kept), hostscan.Address.String), ",")
	}
	if adds != "" {
		selectors += ","
	}
	spec := guest.Spec{Base: o.XML, Devices: []string{selectors + adds}}
	var flags []string
	if o.takesOthersSwitches(kept) {
		spec.Exclude, flags = []string{"fabric"}, append(flags, "--exclude", "fabric")
	}
	if g := o.Guest; plan.PlatformOf(g).ReservesIO(g.Machine) || !plan.MemoryLimit(o.Host, g).Allows(g.Memory()) {
		spec.Machine, flags = "q35", append(flags, "--machine", "q35")
	}
	if _, err := libvirt.Generate(tenancy.Of(o.Host), spec, plan.Options{}); err != nil {
		problems := strings.ReplaceAll(err.Error(), "\n", "; ")
		return finding.Advise(advice + " with generate's --base, once this is settled: " + problems)
	}
	in := o.inputs()
	start := shellword.Join("vmtopo", "generate", "--base", cmp.Or(in.file, "-"), "--device")
	if in.file == "" {
		start = o.dump() + start
	}
	flags = append(flags, in.from...)
	if o.URI != "" {
		flags = append(flags, "--connect", o.URI)
	}
	end := shellword.Join(append(flags, "-o", operand(in.stem+"-fixed.xml"))...)
	command := finding.Phrase{Start: start + " " + selectors, Devices: adds, End: " " + end}
	// A word such as fabric is a choice of its own, and joins no other finding's list.
	if _, err := hostscan.ParseAddress(adds); err != nil {
		command = finding.Phrase{Start: command.String()}
	}
	return finding.Remedy{Advice: in.unsaved + advice + ", define that and restart the guest", Command: command}
}

func (o Origin) sortDevices() (kept []hostscan.Device, displaced []string) {
	for _, a := range o.Guest.Addresses() {
		if o.Guest.Displaced(o.Host, a) == "" {
			kept = append(kept, *o.Host.Device(a))
		} else {
			displaced = append(displaced, a.String())
		}
	}
	return kept, displaced
}

// takesOthersSwitches reports whether kept has an NVSwitch, but not all the GPUs that it serves.
func (o Origin) takesOthersSwitches(kept []hostscan.Device) bool {
	hasSwitch := slices.ContainsFunc(kept, func(d hostscan.Device) bool { return d.Kind() == hostscan.KindFabric })
	return hasSwitch && len(hostcheck.NVIDIAGPUs(kept)) < len(hostcheck.NVIDIAGPUs(o.Host.Devices))
}

// inputs are the names under which a later command finds the domain and its host.
type inputs struct {
	file    string   // as in Origin
	from    []string // the flag with its value, if one is needed
	stem    string   // begins the name of what the command writes
	unsaved string   // asks the user to save what came from a pipe
}

func (o Origin) inputs() inputs {
	in := inputs{file: operand(o.File), stem: strings.TrimSuffix(filepath.Base(cmp.Or(o.File, o.Guest.Name)), ".xml")}
	if o.From != "" {
		in.from = []string{"--from", o.From}
	}
	if !rereadable(o.File) {
		in.file, in.unsaved = "domain.xml", "save the domain as domain.xml; "
	}
	if !rereadable(o.From) {
		in.from[1], in.unsaved = "host.txt", in.unsaved+"save the host's description as host.txt; "
	}
	if in.unsaved != "" {
		in.stem = "domain"
	}
	return in
}

// NCCLFile gives the remedy that leaves the domain as it is, and writes NCCL's file into the working folder.
func (o Origin) NCCLFile() finding.Remedy {
	in := o.inputs()
	words := []string{"vmtopo", "nccl-topo", "--domain", cmp.Or(in.file, o.Guest.Name)}
	if in.file == "" {
		words = append(words, "--connect", o.URI)
	}
	words = append(append(words, in.from...), "-o", operand(in.stem+"-nccl-topo.xml"))
	advice := in.unsaved + "write a file that tells NCCL the host's paths, and copy it into the guest"
	return finding.Run(advice, shellword.Join(words...))
}

func (o Origin) dump() string {
	return shellword.Join("virsh", "--connect", o.URI, "dumpxml", "--inactive", "--security-info",
		"--domain", o.Guest.Name) + " | "
}

// rereadable reports whether a report can show this name, and a later command would find the same under it.
func rereadable(name string) bool {
	info, err := os.Stat(name)
	isPipe := err == nil && !info.IsDir() && !info.Mode().IsRegular()
	return name != "-" && name != "/dev/stdin" && !isPipe && !strings.ContainsFunc(name, unicode.IsControl)
}

// operand keeps a file's name from being taken for a flag.
func operand(file string) string {
	if strings.HasPrefix(file, "-") {
		return "./" + file
	}
	return file
}
