package measure

import (
	"slices"
	"strings"
)

// job is one start of the program.
type job struct {
	stage    Stage
	subject  string
	across   bool
	env      []string // wins over the user's
	rails    rails    // those that it should use; none if it needs no network
	sizes    Sizes
	dataType string
}

// TUNING is left out: it logs every operation, inside the timed loop.
var debugEnv = []string{"NCCL_DEBUG=INFO", "NCCL_DEBUG_SUBSYS=INIT,ENV,GRAPH,NET"}

func (s *session) ranks(j job) int {
	if j.across {
		return s.gpus * (1 + len(s.Peers))
	}
	return s.gpus
}

// settings is the command that gives j's ranks their environment, up to the program. As arguments of env,
// the settings reach every rank and no other process: a preloaded library must stay out of mpirun and ssh.
func (s *session) settings(j job) []string {
	return slices.Concat([]string{"env", "-u", "NCCL_DEBUG_FILE"}, debugEnv, s.rails.environment(s.machine), s.Env, j.env)
}

// afterSettings is a program as the words that follow env's settings.
func afterSettings(program string) []string {
	if strings.Contains(program, "=") { // env would take it for a setting
		return []string{"nice", "-n", "0", program}
	}
	return []string{program}
}
