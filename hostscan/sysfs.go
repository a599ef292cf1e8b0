package hostscan

import (
	"cmp"
	"errors"
	"io/fs"
	"runtime"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"

	"github.com/vmtopo/vmtopo/internal/base/kernelfs"
)

// Scan reads this machine, and changes nothing on it. Without root it reads
// what it can, and lists the rest in [Host.Unknown].
func Scan() (*Host, error) {
	addresses, err := liveAddresses()
	if err != nil {
		return nil, err
	}
	root, err := kernelfs.OpenFolder("/")
	if err != nil {
		return nil, err
	}
	defer root.Close()
	return read(root, addresses)
}

// ReadFS reads a machine from a tree that holds its sys/ and proc/, such as
// os.DirFS of a copy. The tree must implement [fs.ReadLinkFS]: sysfs tells a
// device's place by symbolic links. Links are followed as the tree follows
// them, so read a copy that you do not trust with package dump. Several
// goroutines read the tree at once. The default hugepage size stays unknown,
// since the library that reads it needs a path.
func ReadFS(root fs.FS) (*Host, error) { return read(root, nil) }

type sysfsReader struct {
	kernelfs.FS
	host *Host
}

func read(root fs.FS, addresses addressesOf) (*Host, error) {
	r := sysfsReader{kernelfs.FS{Root: root}, &Host{}}
	if _, err := fs.Stat(root, pciDevices); errors.Is(err, fs.ErrNotExist) {
		return nil, errors.New("there is no " + pciDevices + "; name the folder that holds a machine's sys/ and proc/")
	}
	pci, pciErr := &Host{}, make(chan error)
	go func() { pciErr <- sysfsReader{r.FS, pci}.devices() }()
	r.dmi()
	r.processor()
	r.kernel()
	r.iommuWidth()
	system, leave, _ := r.Enter("sys/devices/system") // nodes reports what is missing
	defer leave()
	nodesErr := sysfsReader{system, r.host}.nodes()
	r.host.DefaultHugepageSize = r.defaultHugepageSize()
	if err := cmp.Or(nodesErr, <-pciErr); err != nil {
		return nil, err
	}
	r.host.addGaps(pci.Unknown)
	r.host.Devices = pci.Devices
	r.host.sort()
	for _, d := range r.host.all() {
		if d.Node != nil && r.host.Node(*d.Node) == nil {
			d.Node = nil
		}
	}
	r.iommuGroups()
	r.uses(addresses)
	r.memoryNodes()
	r.dataDirect()
	return normalized(r.host)
}

func inParallel(count int, read func(i int)) {
	const maxReaders = 8
	var readers sync.WaitGroup
	var taken atomic.Int64
	for range min(runtime.GOMAXPROCS(0), maxReaders) {
		readers.Go(func() {
			for n := int(taken.Add(1)); n <= count; n = int(taken.Add(1)) {
				read(n - 1)
			}
		})
	}
	readers.Wait()
}

// numbered returns n for each entry of dir that is called prefix + n.
func (r sysfsReader) numbered(dir, prefix string) []int {
	var numbers []int
	for _, name := range r.Names(dir) {
		if rest, ok := strings.CutPrefix(name, prefix); ok {
			if n, err := strconv.Atoi(rest); err == nil {
				numbers = append(numbers, n)
			}
		}
	}
	return numbers
}
