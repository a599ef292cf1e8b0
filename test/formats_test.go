package test

import (
	"encoding/json"
	"reflect"
	"strings"
	"testing"

	"github.com/vmtopo/vmtopo/internal/bench/judge"
	"github.com/vmtopo/vmtopo/internal/check/finding"
	"github.com/vmtopo/vmtopo/internal/nccl/nccltests"
)

const v1 = "../testdata/v1/"

// holds reports whether the JSON value now has everything that then had.
func holds(now, then any) bool {
	switch then := then.(type) {
	case map[string]any:
		object, _ := now.(map[string]any)
		for key, value := range then {
			if !holds(object[key], value) {
				return false
			}
		}
		return true
	case []any:
		list, _ := now.([]any)
		for i, value := range then {
			if len(list) != len(then) || !holds(list[i], value) {
				return false
			}
		}
		return true
	}
	return reflect.DeepEqual(now, then)
}

func TestAScanOfVersion1OpensWhole(t *testing.T) {
	out, _ := newCLI(t).run(t, 0, "scan", "--from", v1+"scan.json", "--format", "json")
	var now, then map[string]any
	if json.Unmarshal([]byte(out), &now) != nil || json.Unmarshal([]byte(read(t, v1, "scan.json")), &then) != nil {
		t.Fatal("not JSON")
	}
	if delete(then, "version"); !holds(now, then) {
		t.Errorf("it comes back as:\n%s", out)
	}
}

func TestASpecOfVersion1OpensWhole(t *testing.T) {
	domain, _ := newCLI(t).run(t, 0, "generate", "-f", v1+"spec.yaml")
	for _, want := range []string{
		"<name>kept<", `switches="mirror"`, ">4</vcpu>", `"GiB">8</memory>`, `size="2" unit="MiB"`, `type="qcow2"`, "seed.iso", `bridge="br0"`,
		"gpudirect-clique", "pc-q35-7.2", `forced="true"`,
	} {
		if !strings.Contains(domain, want) {
			t.Errorf("the domain lacks %s", want)
		}
	}
}

func TestADomainOfVersion1KeepsItsPlan(t *testing.T) {
	findings := newCLI(t).findings(t, 0, "audit", v1+"domain.xml", "--from", v1+"scan.json")
	for _, id := range []finding.ID{"host.changed", "device.address", "nccl.model"} {
		if of := findings.Of(id); len(of) != 1 || of[0].Status != finding.Pass {
			t.Errorf("%s: %+v", id, of)
		}
	}
}

func TestABaselineOfVersion1OpensWhole(t *testing.T) {
	baseline, err := judge.ParseBaseline("baseline.json", []byte(read(t, v1+"baseline.json")), nccltests.AllReduce)
	if err != nil {
		t.Fatal(err)
	}
	if r := baseline.Results[0]; r.Ranks != 16 || len(r.NICs) != 2 || r.Points[0].BusBW != 100 || r.Points[0].Bytes != 1<<30 {
		t.Errorf("%+v", r)
	}
}
