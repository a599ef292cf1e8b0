package generator_test

import (
	"bytes"
	"flag"
	"fmt"
	"os"
	"path/filepath"
	"reflect"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/vmtopo/vmtopo/generator"
	"github.com/vmtopo/vmtopo/generator/guest"
	"github.com/vmtopo/vmtopo/hostscan"
	"github.com/vmtopo/vmtopo/internal/testkit/hosttest"
	"github.com/vmtopo/vmtopo/internal/testkit/plantest"
)

var update = flag.Bool("update", false, "rewrite the golden files")

func TestGoldenFilesOfAQuarterOfTheExample(t *testing.T) {
	p, err := generator.New(hosttest.Example(t), guest.Spec{
		Devices: []string{"gpu6,gpu7,nic3"}, Disks: []guest.Disk{{Path: "/images/os.qcow2"}, {Path: "/dev/vg/data"}}, CDROM: "/images/seed.iso", Bridge: "br0",
	})
	if err != nil {
		t.Fatal(err)
	}
	for name, got := range map[string][]byte{"domain.xml": p.DomainXML(), "nccl-topo.xml": p.NCCLTopology(), "guest.env": p.GuestEnv()} {
		path := filepath.Join("testdata", "quarter", name)
		if *update {
			if err := os.WriteFile(path, got, 0o644); err != nil {
				t.Fatal(err)
			}
		}
		want, _ := os.ReadFile(path)
		if diff := cmp.Diff(string(want), string(got)); diff != "" {
			t.Errorf("%s (-want +got; -update accepts):\n%s", name, diff)
		}
	}
	if read, err := generator.ReadDomain(p.DomainXML()); err != nil || !bytes.Equal(read.NCCLFile, p.NCCLTopology()) {
		t.Error("the domain carries another NCCL file")
	}
}

func TestNewChangesNoneOfItsArguments(t *testing.T) {
	arguments := func() (*hostscan.Host, guest.Spec) {
		h := hosttest.Server(t)
		gpus := []hostscan.Address{hosttest.Nth(h, hostscan.KindGPU, 1).Address, hosttest.Nth(h, hostscan.KindGPU, 0).Address}
		slices.Reverse(h.Devices)
		return h, guest.Spec{GPUs: 2, Partitions: []guest.Partition{{GPUs: gpus}}}
	}
	h, spec := arguments()
	p, err := generator.New(h, spec)
	if err != nil {
		t.Fatal(err)
	}
	plantest.WantAll(t, p.Summary(), "2 GPUs")
	plantest.WantAll(t, strings.Join(p.Notes(), "\n"), "has no disk")
	if sameHost, sameSpec := arguments(); !reflect.DeepEqual(h, sameHost) || !reflect.DeepEqual(spec, sameSpec) {
		t.Errorf("the host or the spec has changed: %+v", spec)
	}
	if _, err := generator.New(h, spec, nil); err == nil {
		t.Error("a nil neighbour is taken")
	}
}

func TestProblemsAreFoundInAWrappedError(t *testing.T) {
	_, err := generator.New(hosttest.Server(t), guest.Spec{Isolate: "true", MAC: "x", Base: []byte("<network/>")})
	var got []string
	for _, p := range guest.Problems(fmt.Errorf("tenant: %w", err)) {
		got = append(got, fmt.Sprint(p.Kind, " ", p.Setting))
	}
	if want := []string{"bad-setting mac", "bad-setting isolate", "bad-setting base"}; !slices.Equal(got, want) {
		t.Errorf("problems %q, want %q", got, want)
	}
}

func TestGuestAddressIsKnownOnlyForAPassedDevice(t *testing.T) {
	h := exampleHost()
	gpus := h.OfKind(hostscan.KindGPU)
	p, err := generator.New(h, generator.Spec{Devices: []string{"gpu0"}})
	if err != nil {
		t.Fatal(err)
	}
	if got, passed := p.GuestAddress(gpus[0].Address); !passed || got != p.Layout().Devices[0].Guest {
		t.Errorf("GPU0 is at %v (%t)", got, passed)
	}
	if got, passed := p.GuestAddress(gpus[1].Address); passed {
		t.Errorf("GPU1 is at %v", got)
	}
}
