package measure

import (
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/vmtopo/vmtopo/internal/base/shellword"
)

// mpiPrelude sets up Open MPI 4 and 5, through variables so that the user's own
// arguments win. Without tree spawn only the first guest has to reach the others.
// It leaves in "$@" the flags that give every rank the first guest's settings.
const mpiPrelude = `export OMPI_ALLOW_RUN_AS_ROOT=1 OMPI_ALLOW_RUN_AS_ROOT_CONFIRM=1
export OMPI_MCA_plm_rsh_no_tree_spawn=1 PRTE_MCA_plm_ssh_no_tree_spawn=1
export OMPI_MCA_orte_keep_fqdn_hostnames=1 PRTE_MCA_prte_keep_fqdn_hostnames=1
export OMPI_MCA_plm_rsh_args="${OMPI_MCA_plm_rsh_args-} ` + sshOptions + `"
export PRTE_MCA_plm_ssh_args="${PRTE_MCA_plm_ssh_args-} ` + sshOptions + `"
set --
for name in $(env | sed -En 's/^(LD_LIBRARY_PATH|(NCCL|RCCL|MSCCLPP|CUDA|HIP|HSA|UCX|FI)_[A-Z0-9_]+)=.*/\1/p'); do set -- "$@" -x "$name"; done
`

// script starts j with nccl-tests.
func (s *session) script(j job) string {
	env := s.settings(j)
	if s.Preload != "" {
		env = append(env, "LD_PRELOAD="+s.Preload)
	}
	program := slices.Concat(env, afterSettings(s.program), []string{"-b", fmt.Sprint(uint64(j.sizes.Min)), "-e", fmt.Sprint(uint64(j.sizes.Max)),
		"-f", strconv.Itoa(j.sizes.Factor), "-d", j.dataType, "-w", "5", "-n", "20", "-c", "1", "-g"})
	if !j.across {
		return fmt.Sprintf("exec %s %d </dev/null\n", shellword.QuoteAll(program...), s.gpus)
	}
	flags := []string{"-np", strconv.Itoa(s.ranks(j)), "--hostfile", "/dev/fd/3"}
	if !slices.ContainsFunc(s.MpirunArgs, func(arg string) bool { return strings.Contains(arg, "-bind-to") }) {
		flags = append(flags, "--bind-to", "none") // NCCL moves each rank next to its GPU, if it may
	}
	args := shellword.QuoteAll(slices.Concat(flags, s.MpirunArgs, s.network.rankWrapper(), program)...)
	return mpiPrelude + s.network.daemonSettings() + s.hostfile() + fmt.Sprintf("exec %s \"$@\" %s 1 </dev/null\n", shellword.QuoteAll(s.mpirun), args)
}

// hostfile opens the list of hosts as descriptor 3, since --host takes no user
// name. The file is removed at once, so that a killed run leaves none.
func (s *session) hostfile() string {
	var lines []string
	for _, host := range append([]string{"localhost"}, s.Peers...) {
		lines = append(lines, fmt.Sprintf("%s slots=%d", host, s.gpus))
	}
	return `hosts=$(mktemp) && exec 3<>"$hosts" && rm "$hosts" && printf '%s\n' ` + shellword.QuoteAll(lines...) + " >&3 || exit\n"
}
