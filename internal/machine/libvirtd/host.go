package libvirtd

import (
	"context"
	"fmt"

	"github.com/digitalocean/go-libvirt"
	"libvirt.org/go/libvirtxml"

	"github.com/vmtopo/vmtopo/internal/base/version"
)

// Version returns the daemon's libvirt version.
func (c *Client) Version(ctx context.Context) (version.Number, error) {
	return c.version(ctx, "libvirt", c.rpc.ConnectGetLibVersion)
}

// QEMUVersion returns the version of the daemon's QEMU.
func (c *Client) QEMUVersion(ctx context.Context) (version.Number, error) {
	return c.version(ctx, "QEMU", c.rpc.ConnectGetVersion)
}

func (c *Client) version(ctx context.Context, of string, request func() (uint64, error)) (version.Number, error) {
	n, err := call(ctx, c, request)
	if err != nil {
		return version.Number{}, fmt.Errorf("cannot read %s's version: %w", of, err)
	}
	return version.Number{Major: int(n / 1_000_000), Minor: int(n / 1000 % 1000), Patch: int(n % 1000)}, nil
}

// Machine is a QEMU machine type.
type Machine struct {
	Name     string // canonical, such as pc-q35-7.2
	MaxVCPUs int
	KVM      bool // false where the host offers only emulation, whose limit MaxVCPUs then is
}

// Machine returns the machine type that an alias, such as "q35", stands for on the daemon's host.
func (c *Client) Machine(ctx context.Context, arch, alias string) (Machine, error) {
	caps, err := c.capabilities(ctx, arch, alias, "kvm")
	if Answered(err) {
		caps, err = c.capabilities(ctx, arch, alias, "qemu")
	}
	if err != nil {
		return Machine{}, fmt.Errorf("cannot read the limits of the %s machine type: %w; check that qemu-system-%s is installed", alias, err, arch)
	}
	if caps.VCPU == nil {
		return Machine{}, fmt.Errorf("libvirt gives no vCPU limit for %s", caps.Machine)
	}
	return Machine{Name: caps.Machine, MaxVCPUs: int(caps.VCPU.Max), KVM: caps.Domain == "kvm"}, nil
}

func (c *Client) capabilities(ctx context.Context, arch, machine, virtType string) (*libvirtxml.DomainCaps, error) {
	text, err := call(ctx, c, func() (string, error) {
		return c.rpc.ConnectGetDomainCapabilities(nil, libvirt.OptString{arch}, libvirt.OptString{machine}, libvirt.OptString{virtType}, 0)
	})
	if err != nil {
		return nil, err
	}
	var caps libvirtxml.DomainCaps
	return &caps, caps.Unmarshal(text)
}

func (c *Client) hostCapabilities(ctx context.Context) (libvirtxml.Caps, error) {
	var caps libvirtxml.Caps
	text, err := call(ctx, c, c.rpc.ConnectGetCapabilities)
	if err == nil {
		err = caps.Unmarshal(text)
	}
	return caps, err
}
