package unit_test

import (
	"testing"

	"github.com/vmtopo/vmtopo/internal/libvirt/unit"
)

func TestSizesAreReadAndWrittenAsLibvirtDoes(t *testing.T) {
	for given, want := range map[[2]string]string{
		{"4194304", ""}: "4 GiB", {" 2 ", "g"}: "2 GiB", {"1536", "MiB"}: "1536 MiB", {"1", "MB"}: "977 KiB",
		{"1", "bytes"}: "1 KiB", {"1", "T"}: "1024 GiB", {"0", "k"}: "0 GiB",
		{"", "G"}: "", {"-1", ""}: "", {"1", "Gigs"}: "", {"1", "x"}: "", {"99", "E"}: "",
	} {
		got := ""
		if size, err := unit.Parse(given[0], given[1]); err == nil {
			number, name := unit.Format(size)
			got = number + " " + name
		}
		if got != want {
			t.Errorf("%q gives %q, want %q", given, got, want)
		}
	}
}
