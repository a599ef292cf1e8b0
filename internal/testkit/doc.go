// Package testkit groups what tests share. No product code imports it.
//
// Start at hosttest for invented hosts, and at lab for real daemons and guests.
package testkit
