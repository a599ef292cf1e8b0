package verbs

import (
	"cmp"
	"errors"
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

// WriteSize is the size of each write, and of a [Region]. It is the default of ib_write_bw.
const WriteSize = 64 << 10

const regionAccess = accessLocalWrite | accessRemoteWrite

// Region is memory that a port may read and write.
type Region struct {
	address uint64
	keys    *ibvMR
}

// Register takes host memory, or GPU memory if the kernel has a peer memory module.
// It asks for relaxed ordering, as NCCL and perftest do, unless the library is older than that.
func (p *Port) Register(address uint64) (Region, error) {
	l := p.library
	keys, err := create(l, "ibv_reg_mr", func() *ibvMR {
		if l.registerIOVA == nil {
			return l.register(p.domain, address, WriteSize, regionAccess)
		}
		return l.registerIOVA(p.domain, address, WriteSize, address, regionAccess|accessRelaxedOrdering)
	})
	return Region{address, keys}, err
}

// RegisterDMABuf takes a dma-buf that begins at the address.
func (p *Port) RegisterDMABuf(address uint64, descriptor int32) (Region, error) {
	l := p.library
	if l.registerDMABuf == nil {
		return Region{}, errors.New("libibverbs lacks ibv_reg_dmabuf_mr")
	}
	keys, err := create(l, "ibv_reg_dmabuf_mr", func() *ibvMR {
		return l.registerDMABuf(p.domain, 0, WriteSize, address, descriptor, regionAccess|accessRelaxedOrdering)
	})
	return Region{address, keys}, err
}
