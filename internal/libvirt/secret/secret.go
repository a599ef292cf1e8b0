// Package secret decides how much of a value from a domain may be shown in a note, a diff or a report.
package secret

import (
	"strings"

	"github.com/vmtopo/vmtopo/internal/base/lazy"
)

// Place is where in a domain a value stands, as far as that bears on secrets.
type Place int

// The places.
const (
	Anywhere     Place = iota
	Private            // a password, a cookie, a query, an entry of <sysinfo>, or a variable of QEMU's
	QEMUArgument       // which libvirt does not understand, and so may hold anything
)

const hidden = "(hidden)"

var (
	// introduction matches what comes before a secret within a value: the key of a password, or a URL's "?".
	introduction = lazy.Regexp(`(?is)(passw(?:or)?d[\w.-]*"?\s*[=:]|/[^?\s]*\?).*`)
	urlAccount   = lazy.Regexp(`://[^/]*@`)

	// knownArgument matches the name of an option, and the argument with which vmtopo sizes the window.
	knownArgument = lazy.Regexp(`^(--?[\w-]+|name=opt/ovmf/X-PciMmio64Mb,string=\w+)$`)
	// knownStart matches an argument's kind, its settings that only name hardware, and then the next setting's key.
	knownStart = lazy.Regexp(`^([\w-]+,)?` +
		`((id|bus|addr|netdev|mac|ifname|guest-cid|hostfwd|logfile|path|port|server|pci-dev|node)=[\w./:{}-]*(,|$))*` +
		`([\w.-]+=)?`)
)

// Shown returns value with all that may be a secret replaced by "(hidden)".
func Shown(place Place, value string) string {
	switch {
	case value == "", place == QEMUArgument && knownArgument().MatchString(value):
		return value
	case place == Private:
		return hidden
	case place == QEMUArgument:
		start := knownStart().FindString(value)
		if start == value && !strings.HasSuffix(value, "=") {
			return value
		}
		if strings.Trim(value[len(start):], "=") == "" { // what looks like a key may be text in base64
			return hidden
		}
		return start + hidden
	}
	value = urlAccount().ReplaceAllString(value, "://"+hidden+"@")
	return introduction().ReplaceAllString(value, "${1}"+hidden)
}
