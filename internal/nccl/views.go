package nccl

import (
	"fmt"

	"github.com/vmtopo/vmtopo/hostscan"
	"github.com/vmtopo/vmtopo/internal/nccl/ncclxml"
)

// Views holds NCCL's model of a host and of its guest, with and without a topology file.
type Views struct {
	host, guest Graph
	file        *hostscan.Host
}

// ViewsOf ignores a topology file that is nil or cannot be read, as NCCL does.
func ViewsOf(host, guest *hostscan.Host, file []byte) Views {
	v := Views{host: Model(host), guest: Model(guest)}
	if described, err := ncclxml.Parse(file); err == nil {
		// What the file leaves out, NCCL detects in the guest.
		described.Processor, v.file = guest.Processor, described
		for i, d := range described.Devices {
			own := guest.Device(d.Address)
			if own != nil && d.Kind() != hostscan.KindBridge && d.MaxLink == (hostscan.Link{}) {
				described.Devices[i].MaxLink = Uplink(guest, own)
			}
		}
	}
	return v
}

// Rating is one pair's path in each view.
type Rating struct {
	Host, Guest Path
	WithFile    *Path // nil unless the file lists both devices

	// The classes that the trees themselves give, as a matrix shows them.
	hostClass, guestClass hostscan.PathClass
}

// Rate rates a pair of devices, given by their host and their guest addresses.
func (v Views) Rate(onHost, inGuest [2]hostscan.Address) Rating {
	r := Rating{Host: v.host.Path(onHost[0], onHost[1]), Guest: v.guest.Path(inGuest[0], inGuest[1])}
	r.hostClass, r.guestClass = v.host.host.Path(onHost[0], onHost[1]), v.guest.host.Path(inGuest[0], inGuest[1])
	if v.file != nil && v.file.Device(inGuest[0]) != nil && v.file.Device(inGuest[1]) != nil {
		r.WithFile = new(Model(v.file).Path(inGuest[0], inGuest[1]))
	}
	return r
}

// InUse is the path that the guest's NCCL plans with.
func (r Rating) InUse() Path {
	if r.WithFile != nil {
		return *r.WithFile
	}
	return r.Guest
}

// AsOnHost reports whether the path in use has the host's type, and is not known to be slower.
func (r Rating) AsOnHost() bool {
	used := r.InUse()
	return used.Type == r.Host.Type && (used.Bandwidth == 0 || used.Bandwidth >= r.Host.Bandwidth)
}

// Reclassifies reports whether NCCL gives the path another type than its class, on the host or in the guest.
func (r Rating) Reclassifies() bool {
	return r.Host.differs(r.hostClass) || r.Guest.differs(r.guestClass)
}

func (p Path) differs(class hostscan.PathClass) bool {
	return class != p.Type && class != hostscan.PathUnknown
}

// describe gives "PXB (PIX to NCCL) 48 GB/s" for a path whose type differs from its class.
func (p Path) describe(class hostscan.PathClass) string {
	if p.differs(class) {
		p.Type = class + " (" + p.Type + " to NCCL)"
	}
	return p.String()
}

func (r Rating) String() string {
	host, guest := r.Host.describe(r.hostClass), r.Guest.describe(r.guestClass)
	if r.WithFile == nil {
		return fmt.Sprintf("host %s, guest %s, and no NCCL file", host, guest)
	}
	return fmt.Sprintf("host %s, guest %s with the NCCL file and %s without", host, *r.WithFile, guest)
}
