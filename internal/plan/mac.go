package plan

import (
	"github.com/vmtopo/vmtopo/generator/guest"
	"github.com/vmtopo/vmtopo/internal/plan/remark"
	"github.com/vmtopo/vmtopo/internal/plan/settings"
)

func checkMAC(s *guest.Spec, log *remark.Log) {
	if s.MAC == "" {
		return
	}
	address, err := settings.ParseMAC(s.MAC)
	if err != nil {
		log.Problemf("--mac %q: %v", s.MAC, err)
	}
	if s.Network == "none" {
		log.Problemf("--mac needs an interface, and --network none adds none; leave one of them out")
	}
	s.MAC = address
}
