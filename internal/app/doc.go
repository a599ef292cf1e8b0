// Package app groups the commands' work, one package a command. Each gathers
// its inputs through access, calls the planner or the checks, and combines the
// results.
//
// Start at audit, which is the shortest, and then at planning, which generate,
// split, check and prepare share.
package app
