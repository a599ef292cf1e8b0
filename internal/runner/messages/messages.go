// Package messages is all that vmtopo and vmtopo-runner say to each other, in JSON: a [Job]
// as the runner's one argument, and an [Event] on each line of its standard output.
//
// Runners on several machines need no connection of their own. Each sends an event with a
// share, and vmtopo answers all of them, on their standard input, with the list of all shares.
package messages

import "encoding/json"

// Version changes whenever a message does. The two programs must agree on it.
const Version = 3

// Job is one start of the runner. At most one of its tasks is set. With none, the runner takes an [Inventory].
type Job struct {
	Version int `json:"version"`
	// Machine is this one's number, from 0, among the Machines that run the job together.
	Machine  int    `json:"machine"`
	Machines int    `json:"machines"`
	NCCLPath string `json:"nccl_path,omitempty"` // empty to search

	Routes bool         `json:"routes,omitempty"` // find the links to the other machines
	Copies []GPUNumber  `json:"copies,omitempty"` // time copies between the host and each of these, in turn
	Rounds [][]Transfer `json:"rounds,omitempty"` // run one round at a time, in any order, and its transfers at once
	Sweep  *Sweep       `json:"sweep,omitempty"`
}

// Event is a line of the runner's output. One field is set, and the last event has the reply.
type Event struct {
	Progress string          `json:"progress,omitempty"` // for the user: "size 2 of 5"
	Share    json.RawMessage `json:"share,omitempty"`
	Reply    *Reply          `json:"reply,omitempty"`
}

// Reply is the runner's answer to a job.
type Reply struct {
	Error string `json:"error,omitempty"` // why the rest is missing, and what to do

	Inventory Inventory   `json:"inventory,omitzero"`
	Links     []Link      `json:"links,omitempty"`
	Copies    []Copy      `json:"copies,omitempty"` // in the job's order
	Rounds    [][]Written `json:"rounds,omitempty"` // in the job's order
	Rows      []Row       `json:"rows,omitempty"`   // in the order of the sweep's sizes
}

// Link is a way to another machine, on which packets passed in both directions.
type Link struct {
	Interface     string `json:"interface"`
	IPv6          bool   `json:"ipv6,omitempty"`
	Peer          int    `json:"peer"` // the other machine's number
	PeerInterface string `json:"peer_interface"`
}
