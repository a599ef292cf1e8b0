package failures

const (
	ncclInfo    = "node1:41:52 [0] NCCL INFO "
	mpirunHelp  = "help-orterun.txt and help-prun.txt"
	wantAllLogs = "run again with NCCL_DEBUG=INFO, and give explain the logs of all ranks and each machine's dmesg"
)

var tcpFailures = []failure{
	{
		lines: signatures{
			{nccl, "src/bootstrap.cc", marked, "«Bootstrap : no socket interface found»"},
			{nccl, "src/transport/net_socket.cc", marked, "«NET/Socket : no interface found»"},
		},
		meaning: "NCCL found no network interface for the ranks to meet over",
		causes: "an NCCL_SOCKET_IFNAME that matches nothing here, " +
			"since interfaces have other names in a guest or container",
		advice:  "set NCCL_SOCKET_IFNAME to one that has an address",
		command: "ip -brief address",
	},
	{
		weight: secondary,
		lines: signatures{
			{nccl, "src/misc/socket.cc, in 2.18", `Connect to \S+ failed : `,
				"socketStartConnect: Connect to 172.17.0.1<47083> failed : No route to host"},
			{nccl, "src/misc/socket.cc, in 2.27", `connect (?:to \S+ )?returned [^,]+, exceeded error retry count`,
				"socketPollConnect: connect to 192.0.2.2<47083> returned Connection refused, " +
					"exceeded error retry count after 35 attempts"},
		},
		meaning: "a rank could not reach another over TCP",
		causes: "an interface that does not join the machines, such as docker0 or virbr0, " +
			"a firewall, or a peer that had died",
		advice:  "set NCCL_SOCKET_IFNAME to an interface that all machines share",
		command: "ip -brief address",
	},
}

var jobFailures = []failure{
	{
		lines: signatures{
			{nccl, "src/misc/shmutils.cc", marked,
				"«Error while creating shared memory segment» /dev/shm/nccl-Xb1 (size 9637888), " +
					"error: No space left on device (28)"},
			{nccl, "src/misc/shmutils.cc", marked, "«Error: failed to extend /dev/shm/»nccl-Xb1 to 9637892 bytes"},
		},
		meaning: "NCCL could not create shared memory",
		causes:  "a /dev/shm that is full or too small, as a container's is by default",
		advice:  "give a container more with --shm-size; see the room where the job runs",
		command: "df -h /dev/shm",
	},
	{
		lines: signatures{
			{nccl, "src/graph/paths.cc", marked,
				"«P2P is disabled between NVLINK connected GPUs» 1 and 0. This " +
					"should not be the case given their connectivity"},
		},
		meaning: "the driver refuses peer-to-peer between GPUs that NVLink joins",
		causes:  "an NVLink fabric that is not set up, or a faulty link",
		advice:  "see the links' state",
		command: "nvidia-smi nvlink --status",
	},
	{
		// Other signals are mostly sent by the launcher or by abort, after an error that has a line of its own.
		weight: secondary,
		lines: signatures{
			{openMPI, mpirunHelp, `process rank \d+ with PID \d+ on node \S+ exited on signal (?:4|7|8|11)\b`,
				"mpirun noticed that process rank 0 with PID 0 on node node1 " +
					"exited on signal 11 (Segmentation fault)."},
			{slurm, "src/srun/launch.c",
				`srun: error: \S+ tasks? \S+ (?:Segmentation fault|Bus error|Illegal instruction)`,
				"srun: error: node1: task 2: Segmentation fault (core dumped)"},
		},
		meaning: "a rank crashed",
		causes: "a fault in the program or a library, libraries that do not fit each other, " +
			"or for a bus error a full /dev/shm",
		advice:  "read that rank's last lines; look for faults in its machine's kernel log",
		command: readDmesg,
	},
}

var (
	topologyFile = signature{nccl, "src/graph/topo.cc", `NCCL_TOPO_FILE set by environment to \S+`,
		ncclInfo + "NCCL_TOPO_FILE set by environment to /etc/topo.xml"}
	noRDMADevice = signature{nccl, "src/transport/net_ib.cc", marked, ncclInfo + "«NET/IB : No device found»."}
	overSockets  = signature{nccl, "src/transport/net.cc", marked,
		ncclInfo + "Channel 00/0 : 0[0] -> 1[0] [send] «via NET/Socket/»0"}
)

var rankLine = signature{ncclTests, "src/util.cu", `Rank +\d{1,9} (?:Group +\d+ )?Pid +\d+ on +\S+`,
	"#  Rank  0 Group  0 Pid   2100 on      node1 device  0 [0000:05:00] NVIDIA H100"}

// No line shows withoutMPI. It follows from all the lines that match rankLine: see rankLists.
var withoutMPI = failure{
	weight:  warning,
	meaning: "each host has a rank 0 of its own, so each ran alone and no network was tested",
	causes: "nccl-tests built without MPI or with another MPI than the launcher's, " +
		"unless the hosts were meant to run apart",
	advice: "rebuild nccl-tests with MPI=1, and MPI_HOME set to the launcher's MPI",
}

var nicFilter = failure{
	weight: warning,
	given: signatures{
		{nccl, "src/transport/net_ib.cc", `NCCL_IB_HCA set to \S+`, ncclInfo + "NCCL_IB_HCA set to mlx5_3"},
		noRDMADevice,
	},
	lines:   signatures{{nccl, "src/init.cc", marked, ncclInfo + "«Using network Socket»"}, overSockets},
	meaning: "NCCL_IB_HCA matches no active RDMA device",
	effect:  "NCCL fell back to TCP sockets",
	causes:  "names taken from another machine, since a guest numbers its NICs anew, or ports that are down",
	advice:  "correct or unset NCCL_IB_HCA; see the names and the ports' state",
	command: "ibv_devinfo",
}

// A job on one machine loses nothing by sockets, so these wait for a connection that uses them.
var socketFallbacks = []failure{
	{
		weight: warning,
		given: signatures{
			{nccl, "src/misc/param.cc", marked, ncclInfo + "«NCCL_IB_DISABLE set by environment to 1»."},
		},
		lines:   signatures{overSockets},
		meaning: "NCCL_IB_DISABLE turned RDMA off",
		effect:  "NCCL fell back to TCP sockets",
		causes:  "a setting left in the job's script, its image or /etc/nccl.conf",
		advice:  "unset NCCL_IB_DISABLE",
	},
	{
		weight: warning,
		given: signatures{
			{nccl, "src/misc/ibvsymbols.cc", marked, ncclInfo + "«Failed to open libibverbs».so[.1]"},
		},
		lines:   signatures{overSockets},
		meaning: "NCCL could not load libibverbs",
		effect:  "it fell back to TCP sockets",
		causes:  "a guest or container image without rdma-core",
		advice:  "install rdma-core's libraries and providers where the job runs",
	},
	{
		weight:  warning,
		given:   signatures{noRDMADevice},
		lines:   signatures{overSockets},
		meaning: "NCCL found no active RDMA device",
		effect:  "it fell back to TCP sockets",
		causes:  "ports that are down, NICs that the guest was not given, or a container without /dev/infiniband",
		advice:  "see the devices where the job runs",
		command: "ibv_devinfo",
	},
}

var sharedMemory = failure{
	weight: warning,
	lines: signatures{
		{nccl, "src/transport/shm.cc", marked, ncclInfo + "Channel 00 : 0[0] -> 1[1] «via SHM/»direct/direct"},
		{nccl, "src/transport/shm.cc, in 2.8", marked,
			ncclInfo + "Channel 00 : 0[6000] -> 1[7000] «via direct shared memory»"},
	},
	meaning: "GPUs exchange data through shared memory on the host, with no peer-to-peer between them",
	causes: "GPUs without NVLink in a guest that gives them no clique, GPUs that share no PCIe switch, " +
		"a model that has no peer-to-peer, or NCCL_P2P_DISABLE",
	advice:  "see which pairs the driver allows",
	command: "nvidia-smi topo -p2p r",
}

var topologyFileFailures = []failure{
	{
		weight: warning,
		given:  signatures{topologyFile},
		// NCCL says the same of the switches that a sound file invents, which by custom are in a domain near ffff.
		lines: signatures{
			{nccl, "src/graph/xml.cc", `Could not find real path of /sys/class/pci_bus/[0-9a-e]\S+`,
				ncclInfo + "Could not find real path of /sys/class/pci_bus/0000:31/../../0000:31:00.0"},
		},
		meaning: "the topology file names PCI addresses that this machine lacks",
		causes: "a file made on the host or for another guest; " +
			"it is harmless if the addresses are switches that the file invents",
		advice:  "use the file that 'vmtopo generate' writes for this guest; compare the addresses",
		command: "lspci -D",
	},
	{
		weight: warning,
		given:  signatures{topologyFile},
		lines: signatures{
			{nccl, "src/graph/xml.cc", marked,
				ncclInfo + "«Could not open XML topology file» /etc/topo.xml : No such file or directory"},
		},
		meaning: "NCCL could not open its topology file, and went on without it",
		causes:  "a file that was not copied into the guest or mounted in the container",
		advice:  "put the file where NCCL_TOPO_FILE says, on every machine",
	},
}

var jobSymptoms = []failure{
	{
		weight: symptom,
		lines: signatures{
			{nccl, "src/misc/socket.cc", marked, "socketProgress: «Connection closed by remote peer» node2<40120>"},
			{nccl, "src/misc/socket.cc", `Call to recv from \S+ failed : `,
				"socketProgressOpt: Call to recv from 192.0.2.2<40120> failed : Connection reset by peer"},
			{pyTorch, "torch/csrc/distributed/c10d/NCCLUtils.cpp", marked,
				"«ncclRemoteError: »A call failed possibly due to a network error " +
					"or a remote process exiting prematurely."},
		},
		meaning: "a rank lost its peer, and these logs do not show why",
		causes:  "another rank that crashed or was killed first",
		advice:  wantAllLogs,
	},
	{
		weight: symptom,
		lines: signatures{
			{pyTorch, "torch/csrc/distributed/c10d/ProcessGroupNCCL.cpp", marked,
				"[Rank 3] «Watchdog caught collective operation timeout»: WorkNCCL(SeqNum=1, " +
					"OpType=ALLREDUCE, Timeout(ms)=600000)"},
			{ncclTests, "src/common.cu", `Test timeout \(\d+s\)`, "node1: Test timeout (60s) common.cu:357"},
		},
		meaning: "a collective did not finish in time, and these logs do not show why",
		causes:  "a rank that died or never made the call, or peer-to-peer traffic that ACS or the IOMMU drops",
		advice:  "try NCCL_P2P_DISABLE=1 and NCCL_NET_GDR_LEVEL=LOC in turn; " + wantAllLogs,
	},
	{
		weight: symptom,
		lines: signatures{
			{ncclTests, "src/common.h", marked, "node1: «Test NCCL failure »common.cu:499 'unhandled system error'"},
			{ncclTests, "src/common.h", `Test failure \S+:\d+`, " .. node1 pid 4100: Test failure common.cu:587"},
			{pyTorch, "torch/csrc/distributed/c10d/NCCLUtils.hpp", marked,
				"torch.distributed.DistBackendError: «NCCL error in: »NCCLUtils.hpp:275, " +
					"unhandled system error, NCCL version 2.20.5"},
			{nccl, "src/proxy.cc", `Proxy Call to rank \d+ failed`, "Proxy Call to rank 1 failed (Connect)"},
			{nccl, "src/transport/net_ib/p2p.cc", marked,
				"NET/IB: «Got CQE with error» (devIndex=0, req=0x7f10, comm=0x7f20 (send)"},
		},
		meaning: "the job ended with an error whose cause vmtopo does not recognise",
		causes:  "those that NCCL's first warning names",
		advice:  wantAllLogs,
	},
	{
		weight: symptom,
		lines: signatures{
			{openMPI, mpirunHelp, `process rank \d+ with PID \d+ on node \S+ exited on`,
				"mpirun noticed that process rank 0 with PID 0 on node node1 exited on signal 9 (Killed)."},
			{openMPI, mpirunHelp, marked,
				"mpirun detected that «one or more processes exited with non-zero status», thus causing"},
			{openMPI, "opal/util/stacktrace.c", marked, "[node1:00100] *** «Process received signal ***»"},
			{mpich, "Hydra", marked, "=   «BAD TERMINATION OF ONE OF YOUR» APPLICATION PROCESSES"},
			{slurm, "src/srun/launch.c", `srun: error: \S+ tasks? \d\S*: `,
				"srun: error: node1: tasks 0-7: Exited with exit code 1"},
			{pyTorch, "torch/distributed/launcher/api.py", marked,
				"torch.distributed.elastic.multiprocessing.errors.«ChildFailedError:»"},
		},
		meaning: "a rank failed or was killed, for a reason that vmtopo does not recognise",
		causes:  "those that the rank's last lines name, or for signal 9 a machine or cgroup that ran out of memory",
		advice:  wantAllLogs,
	},
}
