package lab

import (
	"bytes"
	"encoding/binary"
	"io"
	"net"
	"path/filepath"
	"strings"
	"testing"

	"libvirt.org/go/libvirtxml"
)

// A packet of libvirt's protocol begins with seven numbers of four bytes each.
const (
	procedureAt = 12
	statusAt    = 24
	payloadAt   = 28

	getXMLDesc = 14 // REMOTE_PROC_DOMAIN_GET_XML_DESC
)

// withFakeHostdevs returns the URI of a relay to the daemon that adds hostdevs to each
// domain's XML, and changes nothing else. libvirt cannot start a domain whose devices this
// machine lacks, and does not know of the stand-ins that take their places.
func (d *Libvirtd) withFakeHostdevs(t testing.TB, hostdevs []libvirtxml.DomainHostdev) string {
	t.Helper()
	var elements []byte
	for _, hostdev := range hostdevs {
		element, err := hostdev.Marshal()
		check(t, err)
		elements = append(elements, element...)
	}
	socket := filepath.Join(d.dir, "relay")
	listener, err := net.Listen("unix", socket)
	check(t, err)
	t.Cleanup(func() { _ = listener.Close() })
	go func() {
		for {
			client, err := listener.Accept()
			if err != nil {
				return
			}
			go d.relay(client, elements)
		}
	}()
	return strings.Replace(d.URI, d.Socket, socket, 1)
}

// relay serves one client. On any error it hangs up, which the client reports.
func (d *Libvirtd) relay(client net.Conn, hostdevs []byte) {
	defer func() { _ = client.Close() }()
	daemon, err := net.Dial("unix", d.Socket)
	if err != nil {
		return
	}
	go func() {
		_, _ = io.Copy(daemon, client)
		_ = daemon.Close()
	}()
	for {
		var length uint32
		if binary.Read(daemon, binary.BigEndian, &length) != nil {
			return
		}
		packet := make([]byte, length)
		if _, err := io.ReadFull(daemon, packet[4:]); err != nil {
			return
		}
		if binary.BigEndian.Uint32(packet[procedureAt:]) == getXMLDesc && binary.BigEndian.Uint32(packet[statusAt:]) == 0 {
			packet = addDevices(packet, hostdevs)
		}
		binary.BigEndian.PutUint32(packet, uint32(len(packet)))
		if _, err := client.Write(packet); err != nil {
			return
		}
	}
}

// addDevices edits a reply whose payload is one XDR string: a length, the text, and padding to four bytes.
func addDevices(packet, devices []byte) []byte {
	text := packet[payloadAt+4:][:binary.BigEndian.Uint32(packet[payloadAt:])]
	text = bytes.Replace(text, []byte("<devices>"), append([]byte("<devices>"), devices...), 1)
	packet = binary.BigEndian.AppendUint32(packet[:payloadAt], uint32(len(text)))
	packet = append(packet, text...)
	return append(packet, make([]byte, -len(text)&3)...)
}
