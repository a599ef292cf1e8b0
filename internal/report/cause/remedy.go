package cause

import (
	"fmt"
	"strings"

	"github.com/vmtopo/vmtopo/internal/base/list"
	"github.com/vmtopo/vmtopo/internal/check/finding"
)

// joinAdvice gives what the remedies of one cause say: each lead once, and then their common advice.
func joinAdvice(remedies []finding.Remedy) []string {
	var lines []string
	advice := func(r finding.Remedy) string { return r.Advice + r.Detail }
	wordsOfLead := func(r finding.Remedy) [2]string { return [2]string{r.Lead.Start, r.Lead.End} }
	for _, sameAdvice := range list.GroupBy(remedies, advice) {
		merged := list.Map(list.GroupBy(sameAdvice, wordsOfLead), withAllDevices)
		if len(merged) == 1 {
			lines = append(lines, merged[0].Sentence())
			continue
		}
		for _, r := range merged {
			lines = append(lines, r.Lead.String()+r.Lead.Joint)
		}
		lines = append(lines, advice(merged[0]))
	}
	return distinct(lines)
}

// withAllDevices returns the first remedy, with the devices of every lead in its own.
func withAllDevices(remedies []finding.Remedy) finding.Remedy {
	var devices []string
	for _, r := range remedies {
		devices = append(devices, r.Lead.Devices...)
	}
	first := remedies[0]
	first.Lead.Devices = list.Distinct(devices)
	return first
}

// joinCommands gives one command for remedies whose commands differ at most in their devices.
func joinCommands(remedies []finding.Remedy) string {
	devices := distinct(list.Map(remedies, func(r finding.Remedy) string { return r.Command.Devices }))
	command := remedies[0].Command
	switch {
	case len(devices) < 2:
		return command.String()
	case remedies[0].By == finding.NewPlan: // it takes a list, and each run would replace the last one's file
		command.Devices = strings.Join(devices, ",")
		return command.String()
	}
	command.Devices = "${dev}"
	return fmt.Sprintf("for dev in %s; do %s; done", strings.Join(devices, " "), command)
}

// distinct drops repeats and empty strings.
func distinct(items []string) []string { return list.Without(list.Distinct(items), []string{""}) }
