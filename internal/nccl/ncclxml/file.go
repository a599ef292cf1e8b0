package ncclxml

import (
	"encoding/xml"
	"errors"
	"fmt"
	"io"

	"github.com/vmtopo/vmtopo/internal/base/input"
)

type system struct {
	XMLName xml.Name `xml:"system"`
	CPUs    []cpu    `xml:"cpu"`
}

// cpu is NCCL's word for a NUMA node.
type cpu struct {
	HostHash string `xml:"host_hash,attr"`
	Node     string `xml:"numaid,attr"`
	Arch     string `xml:"arch,attr"`
	Vendor   string `xml:"vendor,attr"`
	Family   string `xml:"familyid,attr"`
	Model    string `xml:"modelid,attr"`
	Children []pci  `xml:"pci"`
}

// pci is an endpoint, or a switch by its upstream port.
type pci struct {
	BusID     string `xml:"busid,attr"`
	Class     string `xml:"class,attr"`
	Vendor    string `xml:"vendor,attr"`
	Device    string `xml:"device,attr"`
	SubVendor string `xml:"subsystem_vendor,attr"`
	SubDevice string `xml:"subsystem_device,attr"`
	Speed     string `xml:"link_speed,attr"`
	Width     string `xml:"link_width,attr"`
	GPU       *gpu   `xml:"gpu"`
	Nets      []net  `xml:"nic>net"`
	Children  []pci  `xml:"pci"`
}

type gpu struct {
	GCN string `xml:"gcn,attr"` // RCCL only
}

type net struct {
	Name string `xml:"name,attr"`
	Mbps int    `xml:"speed,attr"`
	Port int    `xml:"port,attr"` // 0 for a socket interface
}

func decode(text []byte) (*system, error) {
	if err := input.CheckXML(text); err != nil {
		return nil, err
	}
	var s system
	dec := input.XMLDecoder(text)
	err := dec.Decode(&s)
	if syntax, ok := errors.AsType[*xml.SyntaxError](err); ok && syntax.Msg == "unexpected EOF" || errors.Is(err, io.EOF) {
		return nil, errors.New("the NCCL topology is cut off before </system>; copy the whole file")
	}
	if err != nil {
		return nil, fmt.Errorf("it is not valid NCCL topology XML: %w; NCCL_TOPO_DUMP_FILE=topo.xml makes NCCL write one", err)
	}
	if len(s.CPUs) == 0 {
		return nil, errors.New("the NCCL topology has no <cpu> element; NCCL_TOPO_DUMP_FILE=topo.xml makes NCCL write a whole one")
	}
	if dec.Decode(new(system)) == nil || s.spansHosts() {
		return nil, errors.New("it holds the NCCL topologies of several machines; keep one in each file")
	}
	return &s, nil
}

func (s *system) spansHosts() bool {
	hashes := map[string]bool{}
	for _, c := range s.CPUs {
		if c.HostHash != "" {
			hashes[c.HostHash] = true
		}
	}
	return len(hashes) > 1
}
