// Package messages is all that vmtopo and vmtopo-runner say to each other, in JSON: a [Job]
// as the runner's one argument, and an [Event] on each line of its standard output.
//
// Runners on several machines need no connection of their own. Each sends an event with a
// share, and vmtopo answers all of them, on their standard input, with the list of all shares.
package messages

import "encoding/json"

// Version changes whenever a message does. The two programs must agree on it.
const Version = 4

// Job is one start of the runner. At most one of its tasks is set. With none, the runner takes an [Inventory].
type Job struct {
	Version int
	// Machine is this one's number, from 0, among the Machines that run the job together.
	Machine, Machines int
	NCCLPath          string // empty to search

	Routes bool         // find the links to the other machines
	Copies []GPUNumber  // time copies between the host and each of these, in turn
	Rounds [][]Transfer // run one after the other; the transfers of a round run at once, and from one machine
	Sweep  *Sweep
}

// Event is a line of the runner's output. One field is set, and the last event has the reply.
type Event struct {
	Progress string          `json:",omitempty"` // for the user: "size 2 of 5"
	Share    json.RawMessage `json:",omitempty"`
	Reply    *Reply          `json:",omitempty"`
}

// Reply is the runner's answer to a job. Its lists are in the job's order.
type Reply struct {
	Error string // why the rest is missing, and what to do

	Inventory Inventory `json:",omitzero"`
	Links     []Link
	Rounds    [][]Result // for copies, one for each GPU: to it, and then from it
	Rows      []Row
}

// Link is a way to another machine, on which packets passed in both directions.
type Link struct {
	Interface     string
	IPv6          bool
	Peer          int // the other machine's number
	PeerInterface string
}
