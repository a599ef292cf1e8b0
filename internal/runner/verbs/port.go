package verbs

import (
	"cmp"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"strconv"
	"strings"

	"golang.org/x/sys/unix"

	"github.com/vmtopo/vmtopo/internal/runner/messages"
)

// Port is a port of an open device, as it was at [Open].
type Port struct {
	messages.Port

	library    *library
	context    *ibvContext
	domain     *ibvPD
	attributes ibvPortAttr
	sysfs      string // the port's folder
}

var (
	stateNames = map[uint32]string{portDown: "DOWN", portInit: "INIT", portArmed: "ARMED", portActive: "ACTIVE"}
	pciAddress = regexp.MustCompile(`^[0-9a-f]{4,}:[0-9a-f]{2}:[0-9a-f]{2}\.[0-7]$`)
)

func (l *library) openPorts(device *ibvDevice) ([]*Port, error) {
	context, err := create(l, "ibv_open_device", func() *ibvContext { return l.openDevice(device) })
	if err != nil {
		return nil, messages.Advise(err, "check the permissions in /dev/infiniband, and dmesg")
	}
	domain, err := create(l, "ibv_alloc_pd", func() *ibvPD { return l.allocatePD(context) })
	var attributes ibvDeviceAttr
	if err := cmp.Or(err, check("ibv_query_device", l.queryDevice(context, &attributes))); err != nil {
		return nil, err
	}
	sysfs := unix.ByteSliceToString(device.sysfsPath[:])
	parent, _ := os.Readlink(sysfs + "/device")
	var ports []*Port
	for number := 1; number <= int(attributes.ports); number++ {
		p := &Port{library: l, context: context, domain: domain, sysfs: sysfs + "/ports/" + strconv.Itoa(number)}
		if err := check("ibv_query_port", l.queryPort(context, uint8(number), &p.attributes)); err != nil {
			return nil, err
		}
		p.Device, p.Number = unix.ByteSliceToString(device.name[:]), number
		p.State = cmp.Or(stateNames[p.attributes.state], "UNKNOWN")
		p.Ethernet = p.attributes.linkLayer == linkEthernet
		p.Address = pciAddress.FindString(filepath.Base(parent))
		// The rate of a port that is down is a default, and that of a device in software is made up.
		if p.Address != "" && p.attributes.state != portDown {
			// Older libraries have no code for the newest speeds, so the kernel is asked: "400 Gb/sec (4X NDR)".
			gbps, _, _ := strings.Cut(p.read("rate"), " ")
			p.Gbps, _ = strconv.ParseFloat(gbps, 64)
		}
		ports = append(ports, p)
	}
	return ports, nil
}

func (p *Port) String() string {
	return fmt.Sprintf("%s port %d", p.Device, p.Number)
}

// read returns a file in the port's folder of sysfs, or "".
func (p *Port) read(name string) string {
	text, _ := os.ReadFile(p.sysfs + "/" + name)
	return strings.TrimSpace(string(text))
}

// CheckActive says why the port cannot carry traffic, or returns nil.
func (p *Port) CheckActive() error {
	advice := "check that the fabric's subnet manager runs and admits it"
	switch {
	case p.attributes.state == portActive:
		return nil
	case p.Ethernet:
		advice = "bring its network interface up, and check its cable"
	case p.attributes.state == portDown:
		advice = "check its cable and the switch's port"
	}
	return messages.Advise(fmt.Errorf("%s is %s", p, p.State), advice)
}
