package topo

import "github.com/vmtopo/vmtopo/hostscan"

// AppArmor returns what the host's AppArmor keeps from guests, and whether the scan shows that.
func AppArmor(h *hostscan.Host) (state hostscan.AppArmor, known bool) {
	if h.Kernel == nil || h.Kernel.AppArmor == nil {
		return hostscan.AppArmor{}, false
	}
	return *h.Kernel.AppArmor, true
}
