package libvirtd

import (
	"context"
	"fmt"
)

// NodeMemory returns the bytes of memory of each NUMA node of the daemon's host, by id.
func (c *Client) NodeMemory(ctx context.Context) (map[int]uint64, error) {
	caps, err := c.hostCapabilities(ctx)
	if err != nil {
		return nil, fmt.Errorf("cannot read the host's NUMA nodes: %w", err)
	}
	memory := map[int]uint64{}
	if numa := caps.Host.NUMA; numa != nil && numa.Cells != nil {
		for _, cell := range numa.Cells.Cells {
			if cell.Memory != nil {
				memory[cell.ID] = cell.Memory.Size << 10 // libvirt always gives KiB
			}
		}
	}
	return memory, nil
}
