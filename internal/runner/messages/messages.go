// Package messages is all that vmtopo and vmtopo-runner say to each other: a [Job]
// as the runner's one argument, and a [Reply] on its standard output, both in JSON.
package messages

// Version changes whenever a message does. The two programs must agree on it.
const Version = 1

// Collective is an operation, by the name that nccl-tests gives it.
type Collective string

// The collectives that the runner measures.
const (
	AllReduce     Collective = "all_reduce"
	AllGather     Collective = "all_gather"
	ReduceScatter Collective = "reduce_scatter"
	AllToAll      Collective = "alltoall"
)

// Collectives lists them all.
var Collectives = []Collective{AllReduce, AllGather, ReduceScatter, AllToAll}

// Job is one start of the runner. Without a collective, it only says what the machine has.
type Job struct {
	Version    int        `json:"version"`
	NCCLPath   string     `json:"nccl_path,omitempty"` // empty to search
	Collective Collective `json:"collective,omitempty"`
	Sizes      []uint64   `json:"sizes,omitempty"` // in bytes, ascending
	GPUs       []int      `json:"gpus,omitempty"`  // each rank's, by CUDA's number
}

// Reply is the runner's answer.
type Reply struct {
	Error string `json:"error,omitempty"` // why the rest is missing

	GPUs        int    `json:"gpus,omitempty"`
	NCCLPath    string `json:"nccl_path,omitempty"`
	NCCLVersion string `json:"nccl_version,omitempty"`

	Rows []Row `json:"rows,omitempty"`
}

// Row is the result at one size.
type Row struct {
	Bytes      uint64 `json:"bytes"` // the size asked for, rounded down to divide among the ranks
	OutOfPlace Timing `json:"out_of_place"`
	InPlace    Timing `json:"in_place"`
}

// Timing is one half of a row.
type Timing struct {
	Microseconds float64 `json:"time_us"` // for one operation, averaged over the ranks
	Checked      bool    `json:"checked"`
	Wrong        uint64  `json:"wrong"` // values, summed over the ranks
}
