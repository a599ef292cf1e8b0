//go:build !linux

package diskaccess

// Guests run on Linux alone.
const directFlag = 0
