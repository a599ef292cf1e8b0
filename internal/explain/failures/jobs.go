package failures

import "github.com/vmtopo/vmtopo/internal/check/finding"

const (
	ncclInfo = "node1:41:52 [0] NCCL INFO "
	openMPI  = "Open MPI's help-orterun.txt and help-prun.txt"
	slurm    = "Slurm src/srun/launch.c"
)

var wantAllLogs = finding.Advise("run again with NCCL_DEBUG=INFO, and give explain the logs of all ranks and each machine's dmesg")

var jobFailures = []failure{
	{
		id: finding.FailureConnection, weight: fatal,
		signatures: []signature{
			{"NCCL src/bootstrap.cc", `Bootstrap : no socket interface found`, "Bootstrap : no socket interface found"},
			{"NCCL src/transport/net_socket.cc", `NET/Socket : no interface found`, "NET/Socket : no interface found"},
		},
		meaning: "NCCL found no network interface for the ranks to meet over",
		causes:  "an NCCL_SOCKET_IFNAME that matches nothing here, since interfaces have other names in a guest or container",
		next:    finding.Run("set NCCL_SOCKET_IFNAME to one that has an address", "ip -brief address"),
	},
	{
		id: finding.FailureConnection, weight: secondary,
		signatures: []signature{
			{"NCCL src/misc/socket.cc, in 2.18", `Connect to \S+ failed : `,
				"socketStartConnect: Connect to 172.17.0.1<47083> failed : No route to host"},
			{"NCCL src/misc/socket.cc, in 2.27", `connect (?:to \S+ )?returned [^,]+, exceeded error retry count`,
				"socketPollConnect: connect to 192.0.2.2<47083> returned Connection refused, exceeded error retry count after 35 attempts"},
		},
		meaning: "a rank could not reach another over TCP",
		causes:  "an interface that does not join the machines, such as docker0 or virbr0, a firewall, or a peer that had died",
		next:    finding.Run("set NCCL_SOCKET_IFNAME to an interface that all machines share", "ip -brief address"),
	},
	{
		id: finding.FailureJob, weight: fatal,
		signatures: []signature{
			{"NCCL src/misc/shmutils.cc", `Error while creating shared memory segment`,
				"Error while creating shared memory segment /dev/shm/nccl-Xb1 (size 9637888), error: No space left on device (28)"},
			{"NCCL src/misc/shmutils.cc", `Error: failed to extend /dev/shm/`, "Error: failed to extend /dev/shm/nccl-Xb1 to 9637892 bytes"},
		},
		meaning: "NCCL could not create shared memory",
		causes:  "a /dev/shm that is full or too small, as a container's is by default",
		next:    finding.Run("give a container more with --shm-size; see the room where the job runs", "df -h /dev/shm"),
	},
	{
		id: finding.FailureJob, weight: fatal,
		signatures: []signature{
			{"NCCL src/graph/paths.cc", `P2P is disabled between NVLINK connected GPUs`,
				"P2P is disabled between NVLINK connected GPUs 1 and 0. This should not be the case given their connectivity"},
		},
		meaning: "the driver refuses peer-to-peer between GPUs that NVLink joins",
		causes:  "an NVLink fabric that is not set up, or a faulty link",
		next:    finding.Run("see the links' state", "nvidia-smi nvlink --status"),
	},
	{
		// Other signals are mostly sent by the launcher or by abort, after an error that has a line of its own.
		id: finding.FailureJob, weight: secondary,
		signatures: []signature{
			{openMPI, `process rank \d+ with PID \d+ on node \S+ exited on signal (?:4|7|8|11)\b`,
				"mpirun noticed that process rank 0 with PID 0 on node node1 exited on signal 11 (Segmentation fault)."},
			{slurm, `srun: error: \S+ tasks? \S+ (?:Segmentation fault|Bus error|Illegal instruction)`,
				"srun: error: node1: task 2: Segmentation fault (core dumped)"},
		},
		meaning: "a rank crashed",
		causes:  "a fault in the program or a library, libraries that do not fit each other, or for a bus error a full /dev/shm",
		next:    finding.Run("read that rank's last lines; look for faults in its machine's kernel log", "sudo dmesg | vmtopo explain -"),
	},
}

var (
	topologyFile = signature{"NCCL src/graph/topo.cc", `NCCL_TOPO_FILE set by environment to \S+`,
		ncclInfo + "NCCL_TOPO_FILE set by environment to /etc/topo.xml"}
	noRDMADevice = signature{"NCCL src/transport/net_ib.cc", `NET/IB : No device found`, ncclInfo + "NET/IB : No device found."}
	overSockets  = signature{"NCCL src/transport/net.cc", `via NET/Socket/`,
		ncclInfo + "Channel 00/0 : 0[0] -> 1[0] [send] via NET/Socket/0"}
)

// withoutMPI is judged by rankLists, from all the lines that match.
var withoutMPI = failure{
	id: finding.FailureNoMPI, weight: warning,
	signatures: []signature{
		{"nccl-tests src/util.cu", `Rank +\d{1,9} (?:Group +\d+ )?Pid +\d+ on +\S+`,
			"#  Rank  0 Group  0 Pid   2100 on      node1 device  0 [0000:05:00] NVIDIA H100"},
	},
	meaning: "each host has a rank 0 of its own, so each ran alone and no network was tested",
	causes:  "nccl-tests built without MPI or with another MPI than the launcher's, unless the hosts were meant to run apart",
	next:    finding.Advise("rebuild nccl-tests with MPI=1, and MPI_HOME set to the launcher's MPI"),
}

// A job on one machine loses nothing by sockets, so most of these wait for a connection that uses them.
var slowPaths = []failure{
	{
		id: finding.FailureNICFilter, weight: warning,
		given: []signature{
			{"NCCL src/transport/net_ib.cc", `NCCL_IB_HCA set to \S+`, ncclInfo + "NCCL_IB_HCA set to mlx5_3"},
			noRDMADevice,
		},
		signatures: []signature{{"NCCL src/init.cc", `Using network Socket`, ncclInfo + "Using network Socket"}, overSockets},
		meaning:    "NCCL_IB_HCA matches no active RDMA device, so NCCL fell back to TCP sockets",
		causes:     "names taken from another machine, since a guest numbers its NICs anew, or ports that are down",
		next:       finding.Run("correct or unset NCCL_IB_HCA; see the names and the ports' state", "ibv_devinfo"),
	},
	{
		id: finding.FailureSockets, weight: warning,
		given: []signature{
			{"NCCL src/misc/param.cc", `NCCL_IB_DISABLE set by environment to 1`, ncclInfo + "NCCL_IB_DISABLE set by environment to 1."},
		},
		signatures: []signature{overSockets},
		meaning:    "NCCL_IB_DISABLE turned RDMA off, so NCCL fell back to TCP sockets",
		causes:     "a setting left in the job's script, its image or /etc/nccl.conf",
		next:       finding.Advise("unset NCCL_IB_DISABLE"),
	},
	{
		id: finding.FailureSockets, weight: warning,
		given: []signature{
			{"NCCL src/misc/ibvsymbols.cc", `Failed to open libibverbs`, ncclInfo + "Failed to open libibverbs.so[.1]"},
		},
		signatures: []signature{overSockets},
		meaning:    "NCCL could not load libibverbs, so it fell back to TCP sockets",
		causes:     "a guest or container image without rdma-core",
		next:       finding.Advise("install rdma-core's libraries and providers where the job runs"),
	},
	{
		id: finding.FailureSockets, weight: warning,
		given:      []signature{noRDMADevice},
		signatures: []signature{overSockets},
		meaning:    "NCCL found no active RDMA device, so it fell back to TCP sockets",
		causes:     "ports that are down, NICs that the guest was not given, or a container without /dev/infiniband",
		next:       finding.Run("see the devices where the job runs", "ibv_devinfo"),
	},
	{
		id: finding.FailureSharedMemory, weight: warning,
		signatures: []signature{
			{"NCCL src/transport/shm.cc", `via SHM/`, ncclInfo + "Channel 00 : 0[0] -> 1[1] via SHM/direct/direct"},
			{"NCCL src/transport/shm.cc, in 2.8", `via direct shared memory`,
				ncclInfo + "Channel 00 : 0[6000] -> 1[7000] via direct shared memory"},
		},
		meaning: "GPUs exchange data through shared memory on the host, with no peer-to-peer between them",
		causes: "GPUs without NVLink in a guest that gives them no clique, GPUs that share no PCIe switch, " +
			"a model that has no peer-to-peer, or NCCL_P2P_DISABLE",
		next: finding.Run("see which pairs the driver allows", "nvidia-smi topo -p2p r"),
	},
	{
		id: finding.FailureTopologyFile, weight: warning,
		given: []signature{topologyFile},
		// NCCL says the same of the switches that a sound file invents, which by custom are in a domain near ffff.
		signatures: []signature{
			{"NCCL src/graph/xml.cc", `Could not find real path of /sys/class/pci_bus/[0-9a-e]\S+`,
				ncclInfo + "Could not find real path of /sys/class/pci_bus/0000:31/../../0000:31:00.0"},
		},
		meaning: "the topology file names PCI addresses that this machine lacks",
		causes:  "a file made on the host or for another guest; it is harmless if the addresses are switches that the file invents",
		next:    finding.Run("use the file that 'vmtopo generate' writes for this guest; compare the addresses", "lspci -D"),
	},
	{
		id: finding.FailureTopologyFile, weight: warning,
		given: []signature{topologyFile},
		signatures: []signature{
			{"NCCL src/graph/xml.cc", `Could not open XML topology file`,
				ncclInfo + "Could not open XML topology file /etc/topo.xml : No such file or directory"},
		},
		meaning: "NCCL could not open its topology file, and went on without it",
		causes:  "a file that was not copied into the guest or mounted in the container",
		next:    finding.Advise("put the file where NCCL_TOPO_FILE says, on every machine"),
	},
	withoutMPI,
}

var jobSymptoms = []failure{
	{
		id: finding.FailureJob, weight: symptom,
		signatures: []signature{
			{"NCCL src/misc/socket.cc", `Connection closed by remote peer`, "socketProgress: Connection closed by remote peer node2<40120>"},
			{"NCCL src/misc/socket.cc", `Call to recv from \S+ failed : `,
				"socketProgressOpt: Call to recv from 192.0.2.2<40120> failed : Connection reset by peer"},
			{"PyTorch torch/csrc/distributed/c10d/NCCLUtils.cpp", `ncclRemoteError: `,
				"ncclRemoteError: A call failed possibly due to a network error or a remote process exiting prematurely."},
		},
		meaning: "a rank lost its peer, and these logs do not show why",
		causes:  "another rank that crashed or was killed first",
		next:    wantAllLogs,
	},
	{
		id: finding.FailureJob, weight: symptom,
		signatures: []signature{
			{"PyTorch torch/csrc/distributed/c10d/ProcessGroupNCCL.cpp", `Watchdog caught collective operation timeout`,
				"[Rank 3] Watchdog caught collective operation timeout: WorkNCCL(SeqNum=1, OpType=ALLREDUCE, Timeout(ms)=600000)"},
			{"nccl-tests src/common.cu", `Test timeout \(\d+s\)`, "node1: Test timeout (60s) common.cu:357"},
		},
		meaning: "a collective did not finish in time, and these logs do not show why",
		causes:  "a rank that died or never made the call, or peer-to-peer traffic that ACS or the IOMMU drops",
		next:    wantAllLogs.Because("try NCCL_P2P_DISABLE=1 and NCCL_NET_GDR_LEVEL=LOC in turn"),
	},
	{
		id: finding.FailureJob, weight: symptom,
		signatures: []signature{
			{"nccl-tests src/common.h", `Test NCCL failure `, "node1: Test NCCL failure common.cu:499 'unhandled system error'"},
			{"nccl-tests src/common.h", `Test failure \S+:\d+`, " .. node1 pid 4100: Test failure common.cu:587"},
			{"PyTorch torch/csrc/distributed/c10d/NCCLUtils.hpp", `NCCL error in: `,
				"torch.distributed.DistBackendError: NCCL error in: NCCLUtils.hpp:275, unhandled system error, NCCL version 2.20.5"},
			{"NCCL src/proxy.cc", `Proxy Call to rank \d+ failed`, "Proxy Call to rank 1 failed (Connect)"},
			{"NCCL src/transport/net_ib/p2p.cc", `Got CQE with error`, "NET/IB: Got CQE with error (devIndex=0, req=0x7f10, comm=0x7f20 (send)"},
		},
		meaning: "the job ended with an error whose cause vmtopo does not recognise",
		causes:  "those that NCCL's first warning names",
		next:    wantAllLogs,
	},
	{
		id: finding.FailureJob, weight: symptom,
		signatures: []signature{
			{openMPI, `process rank \d+ with PID \d+ on node \S+ exited on`,
				"mpirun noticed that process rank 0 with PID 0 on node node1 exited on signal 9 (Killed)."},
			{openMPI, `one or more processes exited with non-zero status`,
				"mpirun detected that one or more processes exited with non-zero status, thus causing"},
			{"Open MPI opal/util/stacktrace.c", `Process received signal \*\*\*`, "[node1:00100] *** Process received signal ***"},
			{"MPICH's Hydra", `BAD TERMINATION OF ONE OF YOUR`, "=   BAD TERMINATION OF ONE OF YOUR APPLICATION PROCESSES"},
			{slurm, `srun: error: \S+ tasks? \d\S*: `, "srun: error: node1: tasks 0-7: Exited with exit code 1"},
			{"PyTorch torch/distributed/launcher/api.py", `ChildFailedError:`,
				"torch.distributed.elastic.multiprocessing.errors.ChildFailedError:"},
		},
		meaning: "a rank failed or was killed, for a reason that vmtopo does not recognise",
		causes:  "those that the rank's last lines name, or for signal 9 a machine or cgroup that ran out of memory",
		next:    wantAllLogs,
	},
}
