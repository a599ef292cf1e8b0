package lab_test

import (
	"os"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/vmtopo/vmtopo/internal/testkit/lab"
)

func twoCells(t *testing.T) string {
	t.Helper()
	xml, err := os.ReadFile("testdata/two-cells.xml")
	if err != nil {
		t.Fatal(err)
	}
	return string(xml)
}

func TestBoot(t *testing.T) {
	got := lab.StartLibvirtd(t).Boot(t, lab.Guest{
		Domain:  twoCells(t),
		BARs:    map[string]uint64{"fff0:17:00.0": 256 << 30},
		Files:   map[string]string{"/etc/note": "a note\n"},
		Systemd: true,
		Script: `
			gpu=/sys/bus/pci/devices/0000:83:00.0
			set -- $(sed -n 3p $gpu/resource)
			echo "$((($2 - $1 + 1) >> 30)) GiB on node $(cat $gpu/numa_node)"
			echo "node 1 has CPU $(cat /sys/devices/system/node/node1/cpulist)"
			cat /sys/devices/system/node/node0/distance /proc/1/comm /run/lab/greeting
			vmtopo --help >/dev/null
			cat /etc/note >&2`,
	})
	want := lab.Result{
		Stdout: "256 GiB on node 1\nnode 1 has CPU 1\n10 27\nsystemd\nhello\r\n\xff",
		Stderr: "a note\n",
		StandIns: map[string]string{
			"0000:83:00.0": "fff0:17:00.0",
			"0000:84:00.0": "fff0:18:00.0",
			"0000:84:00.1": "fff0:18:00.1",
		},
	}
	if diff := cmp.Diff(want, got); diff != "" {
		t.Errorf("the guest's report (-want +got):\n%s", diff)
	}
}
