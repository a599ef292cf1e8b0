package app

import (
	"slices"
	"strings"
	"testing"

	"github.com/vmtopo/vmtopo/generator"
	"github.com/vmtopo/vmtopo/hostscan"
	"github.com/vmtopo/vmtopo/internal/check/finding"
	"github.com/vmtopo/vmtopo/internal/libvirt"
	"github.com/vmtopo/vmtopo/internal/testkit/hosttest"
)

func TestEditsToASoundDomain(t *testing.T) {
	for name, c := range map[string]struct {
		spec  generator.Spec
		edits []string // old, new, ...
		want  string
	}{
		"sound":              {},
		"mirror":             {spec: generator.Spec{Switches: "mirror"}, want: "warn nccl.hop"},
		"mirror, no file":    {spec: generator.Spec{Switches: "mirror"}, edits: []string{"tmpfiles.extra", "other"}, want: "fail nccl.hop, warn nccl.model"},
		"without its NIC":    {spec: generator.Spec{Exclude: []string{"nic0"}}, want: "warn gpu.nic"},
		"overlapping buses":  {edits: []string{`busNr="244"`, `busNr="246"`}, want: "fail tree.buses, skip path.class"},
		"one chassis twice":  {edits: []string{`chassis="2"`, `chassis="1"`}, want: "fail tree.sound"},
		"a small window":     {edits: []string{"string=8388608", "string=65536"}, want: "fail mmio.window"},
		"hotplug everywhere": {edits: []string{` hotplug="off"`, ""}, want: "warn tree.io-space"},
		"the wrong node":     {edits: []string{"<node>2</node>", "<node>3</node>"}, want: "fail device.node"},
		"a pin elsewhere":    {edits: []string{`vcpu="0" cpuset="1"`, `vcpu="0" cpuset="95"`}, want: "fail cell.pins"},
		"memory interleaved": {edits: []string{`mode="strict"`, `mode="interleave"`}, want: "fail cell.memory"},
		"memory restricted":  {edits: []string{`mode="strict"`, `mode="restrictive"`}, want: "fail cell.memory"},
		"memory by numad": {edits: []string{"<memnode", "<other", `<memory mode="strict" nodeset="0-3"`, `<memory placement="auto" nodeset="0"`},
			want: "skip device.node, fail cell.memory"},
		"vCPUs on QEMU's CPUs": {edits: []string{`vcpu="0" cpuset="1"`, `vcpu="0" cpuset="0"`}, want: "warn cell.pins"},
		"one cpuset for all":   {edits: []string{"<vcpupin", "<other", `placement="static"`, `cpuset="1-23"`}, want: "warn cell.pins, fail cell.pins"},
		"a narrow guest":       {edits: []string{`<maxphysaddr mode="passthrough"`, `<maxphysaddr mode="passthrough" limit="40"`}, want: "fail mmio.window"},
		"memory spread":        {edits: []string{`cellid="1" mode="strict" nodeset="1"`, `cellid="1" mode="strict" nodeset="0-1"`}, want: "fail cell.memory"},
	} {
		h := hosttest.Example(t)
		for i := range h.Devices {
			h.Devices[i].IOMMUGroup = new(i)
		}
		h.Unknown = nil
		if got := auditOf(t, h, c.spec, c.edits); got != c.want {
			t.Errorf("%s: %q, want %q", name, got, c.want)
		}
	}
}

func TestDevicesLeftBehind(t *testing.T) {
	h := hosttest.HGXServer(t)
	hosttest.Nth(h, hostscan.KindNVMe, 0).IOMMUGroup = hosttest.Nth(h, hostscan.KindGPU, 0).IOMMUGroup
	// The drive's and one NVSwitch's places go to devices that do not exist.
	got := auditOf(t, h, generator.Spec{}, []string{`domain="0x0000" bus="0x05" slot="0x00" function="0x0"/>` + "\n      </source>", `domain="0x0009"/></source>`, `domain="0x0002" bus="0x01"`, `domain="0x0008" bus="0x01"`})
	for _, want := range []string{"fail device.present", "fail iommu.group", "fail nvswitch.mode"} {
		if !strings.Contains(got, want) {
			t.Errorf("want %q in %q", want, got)
		}
	}
}

func auditOf(t *testing.T, h *hostscan.Host, spec generator.Spec, edits []string) string {
	t.Helper()
	plan, err := generator.New(h, spec)
	if err != nil {
		t.Fatal(err)
	}
	dom, err := libvirt.Read(strings.NewReplacer(edits...).Replace(string(plan.DomainXML())))
	if err != nil {
		t.Fatal(err)
	}
	r := AuditLayout(h, dom)
	var got []string
	for _, f := range r.Findings {
		if f.Status != finding.Pass {
			got = append(got, string(f.Status)+" "+string(f.ID))
		}
	}
	return strings.Join(slices.Compact(got), ", ")
}
