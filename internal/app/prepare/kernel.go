package prepare

import (
	"context"
	"encoding/binary"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"time"

	"github.com/vmtopo/vmtopo/hostscan"
	"github.com/vmtopo/vmtopo/internal/base/kernelfs"
	"github.com/vmtopo/vmtopo/internal/base/pciconfig"
)

// Kernel is every way in which this package touches a host.
type Kernel interface {
	// Tree is the host's sys/ and proc/, for reading.
	Tree() kernelfs.FS
	Scan() (*hostscan.Host, error)
	// Write writes to an existing file of the tree, at an offset.
	Write(name string, data []byte, offset int64) error
	LoadModule(name string) error
}

// Live is the running kernel.
type Live struct{}

// Tree implements Kernel.
func (Live) Tree() kernelfs.FS { return kernelfs.FS{Root: os.DirFS("/")} }

// Scan implements Kernel.
func (Live) Scan() (*hostscan.Host, error) { return hostscan.Scan() }

// Write implements Kernel.
func (Live) Write(name string, data []byte, offset int64) error {
	f, err := os.OpenFile("/"+name, os.O_WRONLY, 0)
	if err != nil {
		return err
	}
	_, err = f.WriteAt(data, offset)
	return errors.Join(err, f.Close())
}

// LoadModule implements Kernel.
func (Live) LoadModule(name string) error {
	ctx, cancel := context.WithTimeout(context.Background(), 2*time.Minute)
	defer cancel()
	if out, err := exec.CommandContext(ctx, "modprobe", name).CombinedOutput(); err != nil {
		return fmt.Errorf("modprobe %s: %w: %s", name, err, out)
	}
	return nil
}

const vfioPCI = "vfio-pci"

// sysfs holds the three kinds of setting. Each setter reads its result back.
type sysfs struct {
	Kernel
}

func deviceDir(a hostscan.Address) string { return "sys/bus/pci/devices/" + a.String() }

func (s sysfs) put(name, text string) error { return s.Write(name, []byte(text+"\n"), 0) }

func (s sysfs) acs(port hostscan.Address) (control hostscan.ACSFlags, at int64, err error) {
	f, err := s.Tree().OpenAt(deviceDir(port) + "/config")
	if err != nil {
		return 0, 0, err
	}
	defer func() { _ = f.Close() }()
	space, err := pciconfig.Open(f)
	if err != nil {
		return 0, 0, err
	}
	if space.ACS == 0 {
		return 0, 0, errors.New("it has no ACS capability")
	}
	register := space.ACS + pciconfig.ACSControl
	control = hostscan.ACSFlags(space.Word(register))
	return control, int64(register), space.Err()
}

// switchACS turns the given bits on or off, and leaves the register's others as they are.
func (s sysfs) switchACS(port hostscan.Address, bits hostscan.ACSFlags, on bool) error {
	control, at, err := s.acs(port)
	want := control &^ bits
	if on {
		want |= bits
	}
	if err != nil || want == control {
		return err
	}
	if err := s.Write(deviceDir(port)+"/config", binary.LittleEndian.AppendUint16(nil, uint16(want)), at); err != nil {
		return fmt.Errorf("%w (kernel lockdown, which Secure Boot turns on, forbids such writes; the argument pci=config_acs= does the same at boot)", err)
	}
	if control, _, err = s.acs(port); err == nil && control != want {
		err = fmt.Errorf("ACS control reads %#02x after %#02x was written", uint16(control), uint16(want))
	}
	return err
}

func (s sysfs) pages(file string) (int, error) {
	n, ok := s.Tree().Int(file)
	if !ok {
		return 0, fmt.Errorf("cannot read /%s", file)
	}
	return n, nil
}

// setPages returns how many pages the pool has afterwards. The kernel reports no
// error when it finds fewer than were asked for. It also stops, just as silently,
// at any signal, even the Go runtime's own (set_max_huge_pages in mm/hugetlb.c).
// So only a write that gains nothing shows that there are no more.
func (s sysfs) setPages(file string, count int) (int, error) {
	last := -1
	for {
		if err := s.put(file, fmt.Sprint(count)); err != nil {
			return 0, err
		}
		got, err := s.pages(file)
		if err != nil || got >= count || got <= last {
			return got, err
		}
		last = got
	}
}

// binding is a function's driver and driver_override. Either may be empty.
type binding struct {
	Driver   string `json:"driver"`
	Override string `json:"override"`
}

func (s sysfs) binding(a hostscan.Address) (binding, error) {
	override, ok := s.Tree().Text(deviceDir(a) + "/driver_override")
	if !ok {
		return binding{}, fmt.Errorf("cannot read /%s/driver_override", deviceDir(a))
	}
	if override == "(null)" {
		override = ""
	}
	return binding{s.Tree().LinkName(deviceDir(a) + "/driver"), override}, nil
}

// bind goes by address. Binding by id would also catch the host's own cards of that model.
func (s sysfs) bind(a hostscan.Address, want binding) error {
	has, err := s.binding(a)
	if err != nil || has == want {
		return err
	}
	if want.Driver != "" && !s.Tree().Exists("sys/bus/pci/drivers/"+want.Driver) {
		if err := s.LoadModule(want.Driver); err != nil {
			return err
		}
	}
	if has.Driver != want.Driver {
		if err := s.rebind(a, want.Driver); err != nil {
			return err
		}
	}
	if has.Driver == want.Driver || want.Override != want.Driver {
		if err := s.put(deviceDir(a)+"/driver_override", want.Override); err != nil {
			return err
		}
	}
	if has, err = s.binding(a); err == nil && has != want {
		err = fmt.Errorf("its driver is %q and not %q afterwards; dmesg may say why", has.Driver, want.Driver)
	}
	return err
}

// rebind sets the override before it looks at the driver. At boot, udev may bind
// one at any moment until then.
func (s sysfs) rebind(a hostscan.Address, driver string) error {
	if err := s.put(deviceDir(a)+"/driver_override", driver); err != nil {
		return err
	}
	has, err := s.binding(a)
	if err == nil && has.Driver != "" && has.Driver != driver {
		err = s.put("sys/bus/pci/drivers/"+has.Driver+"/unbind", a.String())
	}
	if err == nil && driver != "" {
		err = s.put("sys/bus/pci/drivers_probe", a.String())
	}
	return err
}
