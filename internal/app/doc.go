// Package app has a function for each command. It gathers what the command needs from a
// machine.Target, calls the planner, the checks or the changes, and combines the results.
//
// Start at audit.go, which is the shortest, and then at plan.go, which several commands share.
package app
