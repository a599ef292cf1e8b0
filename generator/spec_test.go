package generator

import (
	"fmt"
	"reflect"
	"testing"
)

func TestEveryFieldOfASpecReachesThePlanner(t *testing.T) {
	spec := Spec{
		Name: "a", Devices: []string{"b"}, Exclude: []string{"c"}, ForceDevices: []string{"d"}, Switches: SwitchesNone,
		VCPUs: 1, Memory: 2, Hugepages: Hugepages2M, BARSize: 3, Disks: []Disk{{"e", DiskRaw}}, CDROM: "f", Network: "g", Bridge: "h",
		Base: []byte("i"), GPUDirectClique: true, SecureBoot: true, NoKVM: true,
		LibvirtVersion: "j", Machine: "k", MaxVCPUs: 4, Neighbours: []Neighbour{{Name: "l"}},
	}
	public, internal := reflect.ValueOf(spec), reflect.ValueOf(spec.forPlanner())
	if public.NumField() != internal.NumField() {
		t.Fatalf("Spec has %d fields, and the planner's %d", public.NumField(), internal.NumField())
	}
	for field, value := range public.Fields() {
		if got := fmt.Sprint(internal.FieldByName(field.Name)); value.IsZero() || got != fmt.Sprint(value) {
			t.Errorf("%s is %v here, and %s for the planner", field.Name, value, got)
		}
	}
}
