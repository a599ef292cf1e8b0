package messages

// Copy is the rate of copies between a GPU and the host memory of its own node, in GB/s.
type Copy struct {
	ToGPU   float64 `json:"to_gpu,omitempty"`
	FromGPU float64 `json:"from_gpu,omitempty"`
	// DMABufError says why the GPU's memory cannot be exported as a dma-buf. It is empty if it can.
	DMABufError string   `json:"dmabuf_error,omitempty"`
	Error       *Problem `json:"error,omitempty"` // why there are no rates
}

// Transfer is a stream of RDMA writes. Its ends may be on one machine, and on one port.
// Every machine of a job gets all the transfers, and sets up the ends that are its own.
// A machine starts its writes of a round together. Several machines start only as closely as they
// get the answer to their shares.
type Transfer struct {
	From End `json:"from"`
	To   End `json:"to"`
}

// End is a port, and the memory that it reads or writes.
type End struct {
	Machine int        `json:"machine"`
	Port    PortName   `json:"port"`
	GPU     *GPUNumber `json:"gpu,omitempty"` // nil for host memory on the port's node
}

// Registration is the way in which a NIC was given a GPU's memory.
type Registration string

// The ways to register GPU memory.
const (
	DMABuf  Registration = "dma-buf"
	Peermem Registration = "peermem"
)

// Written is what one machine saw of a transfer. One that fails does not stop the others.
type Written struct {
	Rate         float64      `json:"rate,omitempty"`  // GB/s, from the machine that wrote
	Wrong        bool         `json:"wrong,omitempty"` // other bytes arrived here than were sent
	Registration Registration `json:"registration,omitempty"`
	// Error is what failed at this machine's end. The other machine then gives neither a rate nor an error.
	Error *Problem `json:"error,omitempty"`
}
