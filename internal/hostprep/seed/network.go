package seed

import (
	"errors"
	"fmt"
	"net"
	"slices"
	"strings"

	"go.yaml.in/yaml/v3"

	"github.com/vmtopo/vmtopo/internal/base/list"
	"github.com/vmtopo/vmtopo/internal/base/paste"
	"github.com/vmtopo/vmtopo/internal/check/finding"
)

// netplanKeys are the top-level keys of version 2. Guests without netplan know only the first six.
var netplanKeys = strings.Fields(`version renderer ethernets bonds bridges vlans
	wifis tunnels vrfs modems dummy-devices virtual-ethernets nm-devices openvswitch`)

// parseNetworkConfig returns the config without a top-level "network:", and with its MAC addresses in one spelling.
func parseNetworkConfig(text string) (string, error) {
	if err := checkUTF8(text); err != nil {
		return "", err
	}
	config, err := parseYAML(string(paste.Unwrap([]byte(text))))
	if err != nil {
		return "", err
	}
	if inner := lookup(config, "network"); inner != nil {
		for key := range entries(config) {
			if key.Value != "network" {
				return "", fmt.Errorf("line %d: cloud-init ignores %q beside 'network:'; "+
					"indent it, or move it to a file for --user-data", key.Line, key.Value)
			}
		}
		config = inner
	}
	if err := checkNetworkVersion(config); err != nil {
		return "", err
	}
	if err := normalizeMACs(config); err != nil {
		return "", err
	}
	normalized, err := yaml.Marshal(config)
	return string(normalized), err
}

// CheckMACs refuses a network config that waits for a virtual interface whose address is not among the guest's.
// An address without QEMU's prefix may be that of a passed NIC.
func (s Seed) CheckMACs(guests []string) (refusals finding.List) {
	for _, mac := range list.Without(s.matchedMACs(), guests) {
		if strings.HasPrefix(mac, "52:54:00:") {
			observed := "it matches the MAC address " + mac + ", which the guest does not have"
			remedy := finding.Advise("give --mac " + mac)
			refusals = append(refusals, finding.SeedMAC.Refusal("--network-config", observed, remedy))
		}
	}
	return refusals
}

// matchedMACs returns the MAC addresses by which the network config finds its interfaces, or "" for one without.
func (s Seed) matchedMACs() (macs []string) {
	var config struct {
		Version1 []struct {
			Type string `yaml:"type"`
			MAC  string `yaml:"mac_address"`
		} `yaml:"config"`
		Ethernets map[string]struct {
			Match struct {
				MAC string `yaml:"macaddress"`
			} `yaml:"match"`
		} `yaml:"ethernets"`
	}
	_ = yaml.Unmarshal([]byte(s.networkConfig), &config) // what has another form matches nothing
	for _, device := range config.Version1 {
		if device.Type == "physical" {
			macs = append(macs, device.MAC)
		}
	}
	for _, device := range config.Ethernets {
		macs = append(macs, device.Match.MAC)
	}
	slices.Sort(macs)
	return macs
}

func checkNetworkVersion(config *yaml.Node) error {
	devices, version := lookup(config, "config"), lookup(config, "version")
	switch {
	case devices != nil && devices.Value == "disabled":
		return nil
	case version == nil:
		return errors.New("it has no version; add 'version: 2' for netplan's format, or 'version: 1'")
	case version.Tag == "!!int" && version.Value == "1":
		return checkVersion1(devices)
	case version.Tag == "!!int" && version.Value == "2":
		return checkVersion2(config)
	}
	return fmt.Errorf("line %d: the version must be 1 or 2, without quotes", version.Line)
}

func checkVersion1(devices *yaml.Node) error {
	if devices == nil || devices.Kind != yaml.SequenceNode || len(devices.Content) == 0 {
		return errors.New("version 1 needs a list under 'config:'; 'ethernets:' belongs to version 2")
	}
	for _, device := range devices.Content {
		inherits := device.Kind == yaml.AliasNode || lookup(device, "<<") != nil
		if lookup(device, "type") == nil && !inherits {
			return fmt.Errorf("line %d: the entry has no type; add one, such as 'type: physical'", device.Line)
		}
	}
	return nil
}

func checkVersion2(config *yaml.Node) error {
	hasDevices := false
	for key, value := range entries(config) {
		if !slices.Contains(netplanKeys, key.Value) {
			return fmt.Errorf("line %d: version 2 has no top-level key %q; "+
				"interfaces go under 'ethernets:'", key.Line, key.Value)
		}
		hasDevices = hasDevices || len(value.Content) > 0
	}
	if !hasDevices {
		return errors.New("it sets up no interface; add one under 'ethernets:'")
	}
	return nil
}

// normalizeMACs quotes each MAC address, and spells it as the kernel does. cloud-init compares
// addresses as text, and its YAML 1.1 reads a bare 52:54:00:12:34:56 as a number in base 60.
func normalizeMACs(node *yaml.Node) error {
	for key, value := range entries(node) {
		if value.Kind == yaml.AliasNode {
			value = value.Alias
		}
		// Without a digit it is one of netplan's words, such as "permanent".
		isAddress := key.Value == "macaddress" || key.Value == "mac_address"
		if !isAddress || !strings.ContainsAny(value.Value, "0123456789") {
			continue
		}
		address, err := net.ParseMAC(value.Value)
		if err != nil {
			return fmt.Errorf("line %d: %q is not a MAC address, such as 52:54:00:12:34:56", value.Line, value.Value)
		}
		value.SetString(address.String())
		value.Style = yaml.DoubleQuotedStyle
	}
	for _, child := range node.Content {
		if err := normalizeMACs(child); err != nil {
			return err
		}
	}
	return nil
}
