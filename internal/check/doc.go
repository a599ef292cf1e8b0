// Package check groups the checks. Each is a pure function of a host, a guest
// and what was seen of them; package machine does the looking.
//
// Start at finding, which has the result of every check and the table of ids.
// Then hostcheck asks whether a host is ready, layoutcheck whether a guest
// mirrors its host, and guestcheck whether the guest's software can use that.
package check
