// Package remark collects what the planner's steps have to say, so that a user
// learns of every problem at once.
package remark

import (
	"errors"
	"fmt"
	"slices"

	"github.com/vmtopo/vmtopo/generator/guest"
)

// Topic tells apart the notes that a command may leave out, since it sees to them or says them otherwise.
type Topic int

// The topics.
const (
	General      Topic = iota
	ShortOfPages       // the host has yet to reserve the guest's hugepages
	NoNIC              // GPUs are chosen without any NIC
)

// Note is something that the user should know.
type Note struct {
	Topic Topic
	Text  string
}

// Notes are in the order in which they were made.
type Notes []Note

// Texts returns what the notes say, but for those on the given topics.
func (notes Notes) Texts(except ...Topic) (texts []string) {
	for _, note := range notes {
		if !slices.Contains(except, note.Topic) {
			texts = append(texts, note.Text)
		}
	}
	return texts
}

// Log holds the notes and problems of one plan.
type Log struct {
	Notes    Notes
	Problems []guest.Problem
	// Tolerates, if set, picks the problems that Err leaves out. It is asked only about those after which
	// the plan is still complete: DeviceInUse, NarrowAddresses and UnknownSize.
	Tolerates func(guest.Problem) bool
}

// Notef records a note on the topic General.
func (l *Log) Notef(format string, args ...any) { l.NoteOnf(General, format, args...) }

// NoteOnf records a note, unless it is a repeat.
func (l *Log) NoteOnf(topic Topic, format string, args ...any) {
	note := Note{topic, fmt.Sprintf(format, args...)}
	if !slices.Contains(l.Notes, note) {
		l.Notes = append(l.Notes, note)
	}
}

// BadSettingf records a [guest.BadSetting]. setting is the spec's key, such as "vcpus" or "devices".
func (l *Log) BadSettingf(setting, format string, args ...any) {
	l.addf(guest.BadSetting, setting, format, args...)
}

// NoCapacityf records a [guest.NoCapacity]. setting is the spec's key that asks for too much, or "".
func (l *Log) NoCapacityf(setting, format string, args ...any) {
	l.addf(guest.NoCapacity, setting, format, args...)
}

// Unsupportedf records a [guest.Unsupported]. setting is the spec's key that offers a way out, or "".
func (l *Log) Unsupportedf(setting, format string, args ...any) {
	l.addf(guest.Unsupported, setting, format, args...)
}

func (l *Log) addf(kind guest.ProblemKind, setting, format string, args ...any) {
	l.Add(guest.Problem{Kind: kind, Setting: setting, Text: fmt.Sprintf(format, args...)})
}

// Add records a problem.
func (l *Log) Add(p guest.Problem) { l.Problems = append(l.Problems, p) }

// Err joins the problems that are not tolerated, one a line.
func (l *Log) Err() error {
	var errs []error
	for _, p := range l.Problems {
		complete := p.Kind == guest.DeviceInUse || p.Kind == guest.NarrowAddresses || p.Kind == guest.UnknownSize
		if !complete || l.Tolerates == nil || !l.Tolerates(p) {
			errs = append(errs, p)
		}
	}
	return errors.Join(errs...)
}
