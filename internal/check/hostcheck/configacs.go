package hostcheck

import (
	"slices"
	"strings"

	"github.com/vmtopo/vmtopo/hostscan"
)

// acsSetting is the ACS controls that a port must have on, and those that it must have off.
type acsSetting struct {
	port    hostscan.Address
	on, off hostscan.ACSFlags
}

// String writes it as config_acs takes it: the highest bit first, with x for "as it is".
func (s acsSetting) String() string {
	pattern := ""
	for bit := hostscan.ACSDirectTranslated; bit != 0; bit >>= 1 {
		switch {
		case bit&s.off != 0:
			pattern += "0"
		case bit&s.on != 0:
			pattern += "1"
		default:
			pattern += "x"
		}
	}
	return pattern + "@" + s.port.String()
}

// setACSAtBoot gives the remedy that has the kernel make the settings. Linux keeps only
// the last config_acs, so this one also holds what the present argument sets on other ports.
func (c *checker) setACSAtBoot(settings []acsSetting) string {
	var entries, ports []string
	for _, setting := range settings {
		if address := setting.port.String(); !slices.Contains(ports, address) {
			entries, ports = append(entries, setting.String()), append(ports, address)
		}
	}
	for _, entry := range c.configuredACS() {
		if _, port, _ := strings.Cut(entry, "@"); !slices.Contains(ports, port) {
			entries = append(entries, entry) // Linux takes the first entry that matches a port
		}
	}
	how := "reboot with this kernel argument in place of any other config_acs " +
		"(in /etc/default/grub, put a backslash before each quote)"
	if c.kernelBefore(6, 15) {
		how = "install Linux 6.15 or later, or a kernel with its fix for lists in config_acs, and then " + how
	}
	// To GRUB a bare semicolon ends the command. Linux drops quotes only around a whole value.
	return how + `: pci="config_acs=` + strings.Join(entries, ";") + `"`
}

// configuredACS returns the entries of the config_acs that the kernel was booted with.
func (c *checker) configuredACS() (entries []string) {
	if c.host.Kernel == nil {
		return nil
	}
	for _, arg := range c.host.Kernel.Args {
		options, isPCI := strings.CutPrefix(strings.ReplaceAll(arg, `"`, ""), "pci=")
		for option := range strings.SplitSeq(options, ",") {
			if list, found := strings.CutPrefix(option, "config_acs="); found && isPCI {
				entries = strings.FieldsFunc(list, func(r rune) bool { return r == ';' })
			}
		}
	}
	return entries
}
