package settings

import (
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"slices"
	"strconv"
	"strings"

	"github.com/vmtopo/vmtopo/generator/guest"
	"github.com/vmtopo/vmtopo/hostscan"
	"github.com/vmtopo/vmtopo/internal/base/input"
	"github.com/vmtopo/vmtopo/internal/base/lazy"
	"github.com/vmtopo/vmtopo/internal/base/paste"
)

func (o *Options) loadPartitions(stdin io.Reader) error {
	var smi []byte
	list, err := input.Load(o.PartitionsPath, stdin)
	if err == nil && o.ModuleIDsPath != "" {
		smi, err = input.Load(o.ModuleIDsPath, stdin)
	}
	if err == nil {
		o.Partitions, err = ParsePartitions(paste.Unwrap(list), smi)
	}
	return err
}

// ParsePartitions reads Fabric Manager's list, from 'fmpm -l'. Where that names GPUs by module id alone,
// which does not follow PCI order, smi is the output of 'nvidia-smi -q'.
func ParsePartitions(list, smi []byte) ([]guest.Partition, error) {
	if err := input.CheckJSON(list); err != nil {
		return nil, err
	}
	var file struct {
		Partitions []struct {
			ID     *int `json:"partitionId"`
			Active int  `json:"isActive"`
			GPUs   []struct {
				Module int    `json:"physicalId"`
				BusID  string `json:"pciBusId"`
			} `json:"gpuInfo"`
		} `json:"partitionInfo"`
	}
	if err := json.Unmarshal(list, &file); err != nil {
		return nil, fmt.Errorf("it is not the JSON that 'fmpm -l' prints: %w", err)
	}
	if len(file.Partitions) == 0 {
		return nil, errors.New("it lists no partition; 'fmpm -l' has them once Fabric Manager runs with FABRIC_MODE=1")
	}
	modules := moduleAddresses(string(smi))
	var all []guest.Partition
	for _, entry := range file.Partitions {
		if entry.ID == nil || len(entry.GPUs) == 0 {
			return nil, errors.New("a partition lacks its partitionId or gpuInfo; save the whole output of 'fmpm -l'")
		}
		p := guest.Partition{ID: *entry.ID, Active: entry.Active != 0}
		for _, gpu := range entry.GPUs {
			address, known := modules[gpu.Module]
			if gpu.BusID != "" {
				var err error
				if address, err = hostscan.ParseAddress(gpu.BusID); err != nil {
					return nil, fmt.Errorf("partition %d: %w", p.ID, err)
				}
			} else if !known {
				return nil, fmt.Errorf("it gives no address for the GPU with module id %d; save 'nvidia-smi -q' "+
					"while the host's driver has the GPUs, and give that with --module-ids", gpu.Module)
			}
			p.GPUs = append(p.GPUs, address)
		}
		slices.SortFunc(p.GPUs, hostscan.Address.Compare)
		p.GPUs = slices.Compact(p.GPUs)
		all = append(all, p)
	}
	return all, nil
}

var (
	gpuHeading = lazy.Regexp(`^GPU ([0-9A-Fa-f:.]+)\s*$`)
	moduleLine = lazy.Regexp(`(?i)^\s+(?:GPU )?Module Id\s*: (\d+)`)
)

func moduleAddresses(smi string) map[int]hostscan.Address {
	modules := map[int]hostscan.Address{}
	var current *hostscan.Address
	for line := range strings.Lines(smi) {
		if m := gpuHeading().FindStringSubmatch(line); m != nil {
			if address, err := hostscan.ParseAddress(m[1]); err == nil {
				current = &address
			}
		} else if m := moduleLine().FindStringSubmatch(line); m != nil && current != nil {
			id, _ := strconv.Atoi(m[1])
			modules[id] = *current
		}
	}
	return modules
}
