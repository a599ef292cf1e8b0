package settings

import (
	"errors"
	"fmt"
	"iter"

	"github.com/vmtopo/vmtopo/generator/guest"
)

// Record gives the flag and the text of each setting that a domain records and that spec has.
func Record(spec guest.Spec) iter.Seq2[string, string] {
	return func(yield func(flag, text string) bool) {
		for _, s := range (&Options{Spec: spec}).table() {
			if s.kept != forgotten && s.stored() != "" && !yield(s.Flag, s.stored()) {
				return
			}
		}
	}
}

// Restore reads what [Record] gave. textOf returns "" for a setting that the record lacks.
func Restore(textOf func(flag string) string) (guest.Spec, error) {
	var o Options
	var problems []error
	for _, s := range o.table() {
		if s.kept == forgotten || textOf(s.Flag) == "" {
			continue
		}
		if err := s.restore(textOf(s.Flag)); err != nil {
			problems = append(problems, fmt.Errorf("its %s: %w", s.Flag, err))
		}
	}
	return o.Spec, errors.Join(problems...)
}

// Intent returns only those settings of spec that a domain records.
func Intent(spec guest.Spec) guest.Spec { return fill(guest.Spec{}, spec, recorded) }

// Inherit gives spec each inherited setting of old that it lacks.
func Inherit(spec, old guest.Spec) guest.Spec { return fill(spec, old, inherited) }

func fill(spec, from guest.Spec, atLeast keeping) guest.Spec {
	o := Options{Spec: spec}
	source := (&Options{Spec: from}).table()
	for i, s := range o.table() {
		if s.kept >= atLeast && s.stored() == "" && source[i].stored() != "" {
			_ = s.restore(source[i].stored()) // a value that is no good stays unset, and the planner has reported it
		}
	}
	return o.Spec
}
