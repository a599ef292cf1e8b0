package libvirtd

import (
	"fmt"
	"os"
	"path/filepath"
	"testing"
	"time"

	"github.com/vmtopo/vmtopo/internal/testkit/lab"
)

func TestARealDomainIsForcedOffAndUndefined(t *testing.T) {
	daemon := lab.StartLibvirtd(t)
	c := open(t, daemon.URI)
	succeeds := func(errs ...error) {
		t.Helper()
		for _, err := range errs {
			if err != nil {
				t.Fatal(err)
			}
		}
	}
	const domain = "<domain type='qemu'><name>a</name><memory>32768</memory>" +
		"<os><type arch='x86_64'>hvm</type>%s</os><features><acpi/></features></domain>"

	succeeds(c.Define(t.Context(), fmt.Sprintf(domain, "")), c.Start(t.Context(), "a", time.Minute))
	for range 2 {
		succeeds(c.ForceOff(t.Context(), "a", time.Minute))
		if state := must(c.State(t.Context(), "a"))(t); state != Off {
			t.Fatalf("the domain is %s", state)
		}
	}
	succeeds(c.Undefine(t.Context(), "a", false), c.Undefine(t.Context(), "a", false))

	nvram := filepath.Join(t.TempDir(), "a_VARS.fd")
	succeeds(os.WriteFile(nvram, []byte("variables"), 0o600))
	firmware := "<loader readonly='yes' type='pflash'>/usr/share/OVMF/OVMF_CODE.fd</loader><nvram>" + nvram + "</nvram>"
	for _, keep := range []bool{true, false} {
		succeeds(c.Define(t.Context(), fmt.Sprintf(domain, firmware)), c.Undefine(t.Context(), "a", keep))
		if _, err := os.Stat(nvram); (err == nil) != keep {
			t.Errorf("with keepNVRAM %t, the file gives: %v", keep, err)
		}
		if left := daemon.Virsh(t, "list", "--all", "--name"); left != "" {
			t.Errorf("%s is still defined", left)
		}
	}
}
