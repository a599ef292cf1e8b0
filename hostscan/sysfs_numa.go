package hostscan

import (
	"cmp"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/vmtopo/vmtopo/internal/base/idset"
)

const (
	nodeDir = "sys/devices/system/node"
	cpuDir  = "sys/devices/system/cpu"
)

func (r sysfsReader) nodes() error {
	ids := r.numbered(nodeDir, "node")
	if len(ids) == 0 {
		return r.loneNode()
	}
	if err := checkNodeCount(len(ids)); err != nil {
		return err
	}
	slices.Sort(ids)
	total := 0
	for _, id := range ids {
		dir := fmt.Sprintf("%s/node%d", nodeDir, id)
		cpus, err := r.cpuSet(dir+"/cpulist", dir+"/cpumap")
		if err != nil {
			return err
		}
		total += len(cpus)
		if total > idset.Max+1 {
			return fmt.Errorf("the NUMA nodes list more CPUs than the limit of %d", idset.Max+1)
		}
		if err := r.addNode(NodeID(id), cpus, dir+"/meminfo", dir+"/hugepages"); err != nil {
			return err
		}
		r.host.Nodes[len(r.host.Nodes)-1].Distances = r.distances(dir+"/distance", ids)
	}
	return nil
}

// loneNode serves a kernel that was built without NUMA support.
func (r sysfsReader) loneNode() error {
	r.host.AddGap("there is no node in "+nodeDir, FactNodes)
	var cpus []CPU
	for _, n := range r.numbered(cpuDir, "cpu") {
		cpus = append(cpus, CPU(n))
	}
	if len(cpus) == 0 {
		r.host.AddGap("there is no CPU in "+cpuDir, FactCores)
	}
	return r.addNode(0, cpus, "proc/meminfo", "sys/kernel/mm/hugepages")
}

func (r sysfsReader) addNode(id NodeID, cpus []CPU, meminfo, hugepages string) error {
	cores, err := r.cores(cpus)
	r.groupByL3(cores)
	node := Node{ID: id, Cores: cores, Memory: r.memory(meminfo), Hugepages: r.hugepages(hugepages)}
	r.host.Nodes = append(r.host.Nodes, node)
	return err
}

// cpuSet reads a set from its list file or, on old kernels, from its mask file.
func (r sysfsReader) cpuSet(listFile, maskFile string) ([]CPU, error) {
	file, parse := listFile, idset.ParseList[CPU]
	text, ok := r.Text(file)
	if !ok {
		file, parse = maskFile, idset.ParseMask[CPU]
		text, _ = r.Text(file)
	}
	cpus, err := parse(text)
	if err != nil {
		return nil, fmt.Errorf("%s: %w", file, err)
	}
	return cpus, nil
}

// cores groups by sibling lists. Core ids would not do: they repeat across the
// sockets and dies of one node.
func (r sysfsReader) cores(cpus []CPU) ([]Core, error) {
	var cores []Core
	pending := map[CPU]bool{}
	for _, cpu := range cpus {
		pending[cpu] = true
	}
	for _, cpu := range cpus {
		if !pending[cpu] {
			continue
		}
		dir := fmt.Sprintf("%s/cpu%d", cpuDir, cpu)
		threads, err := r.cpuSet(dir+"/topology/thread_siblings_list", dir+"/topology/thread_siblings")
		if err != nil {
			return nil, err
		}
		threads = slices.DeleteFunc(threads, func(t CPU) bool { return !pending[t] })
		if len(threads) == 0 {
			if online, _ := r.Text(dir + "/online"); online != "0" {
				r.host.AddGap("cannot read "+dir+"/topology", FactCores)
			}
			continue
		}
		for _, t := range threads {
			pending[t] = false
		}
		socket, _ := r.Int(dir + "/topology/physical_package_id")
		cores = append(cores, Core{Socket: socket, Threads: threads})
	}
	return cores, nil
}

// groupByL3 reads each cache once. ghw reads every cache of every thread, which takes longer than all of lstopo.
func (r sysfsReader) groupByL3(cores []Core) {
	groups := map[CPU]*CPU{}
	for i, core := range cores {
		first := core.Threads[0]
		if groups[first] == nil {
			for _, cpu := range r.sharersOfL3(first) {
				groups[cpu] = &first
			}
		}
		cores[i].L3 = groups[first]
	}
}

func (r sysfsReader) sharersOfL3(cpu CPU) []CPU {
	caches := fmt.Sprintf("%s/cpu%d/cache", cpuDir, cpu)
	for _, n := range r.numbered(caches, "index") {
		dir := fmt.Sprintf("%s/index%d", caches, n)
		if level, _ := r.Int(dir + "/level"); level == 3 {
			cpus, _ := r.cpuSet(dir+"/shared_cpu_list", dir+"/shared_cpu_map")
			return cpus
		}
	}
	return nil
}

func (r sysfsReader) memory(meminfo string) *Size {
	text, _ := r.Text(meminfo)
	_, rest, _ := strings.Cut(text, "MemTotal:")
	var kib uint64
	if _, err := fmt.Sscanf(rest, "%d kB", &kib); err != nil || kib > uint64(maxSize/KiB) {
		r.host.AddGap("cannot read MemTotal in "+meminfo, FactMemory)
		return nil
	}
	return new(Size(kib) * KiB)
}

func (r sysfsReader) hugepages(dir string) []HugepagePool {
	var pools []HugepagePool
	for _, name := range r.Names(dir) {
		size, err := ParseSize(strings.TrimPrefix(name, "hugepages-"))
		total, ok := r.Int(dir + "/" + name + "/nr_hugepages")
		if err != nil || !ok {
			r.host.AddGap("cannot read "+dir+"/"+name, FactHugepages)
			continue
		}
		pool := HugepagePool{PageSize: size, Total: total}
		if free, ok := r.Int(dir + "/" + name + "/free_hugepages"); ok {
			pool.Free = &free
		}
		pools = append(pools, pool)
	}
	slices.SortFunc(pools, func(a, b HugepagePool) int { return cmp.Compare(a.PageSize, b.PageSize) })
	return pools
}

// distances pairs the file's columns with the node numbers, which may have gaps.
func (r sysfsReader) distances(file string, ids []int) map[NodeID]int {
	text, _ := r.Text(file)
	columns := strings.Fields(text)
	row := map[NodeID]int{}
	for i, column := range columns[:min(len(columns), len(ids))] {
		if distance, err := strconv.Atoi(column); err == nil {
			row[NodeID(ids[i])] = distance
		}
	}
	if len(columns) != len(ids) || len(row) != len(ids) {
		r.host.AddGap("cannot read "+file, FactDistances)
		return nil
	}
	return row
}
