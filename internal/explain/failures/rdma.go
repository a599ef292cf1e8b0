package failures

const verbsWarning = "node1:41:52 [0] misc/ibvwrap.cc:182 NCCL WARN "

// completion is a failed work completion whose status matches pattern. The number and its name are an example.
type completion struct{ pattern, number, name string }

func (c completion) signatures() signatures {
	const (
		warn     = "node1:41:52 [0] transport/net_ib.cc:1192 NCCL WARN NET/IB : Got completion "
		fromPeer = warn + "from peer 192.0.2.2<50010> "
	)
	status := `(?:` + c.pattern + `)`
	return signatures{
		{nccl, "src/transport/net_ib.cc, before 2.10", `Got completion with error ` + status + `,`,
			warn + "with error " + c.number + ", opcode 0, len 0, vendor err 81"},
		{nccl, "src/transport/net_ib.cc, from 2.10", `Got completion from peer \S+ with error ` + status + `,`,
			fromPeer + "with error " + c.number + ", opcode 0, len 0, vendor err 81 (Recv)"},
		{nccl, "src/transport/net_ib.cc, from 2.20", `Got completion from peer \S+ with status=` + status + ` `,
			fromPeer + "with status=" + c.number + " opcode=0 len=0 vendor err 81 (Recv) hca mlx5_0"},
		{nccl, "src/transport/net_ib.cc, from 2.28.7", `Got completion from peer \S+ with status=\w+\(` + status + `\)`,
			fromPeer + "with status=" + c.name + "(" + c.number + ") opcode=IBV_WC_SEND(0) vendor_err=81"},
		{perftest, "src/perftest_resources.h", `Failed status ` + status + `: wr_id`,
			" Failed status " + c.number + ": wr_id 0 syndrom 0x81"},
	}
}

var completionFailures = []failure{
	{
		families: []family{completion{"4", "4", "IBV_WC_LOC_PROT_ERR"}},
		meaning:  "an RDMA transfer failed with status 4, a local protection error: the NIC could not use its buffer",
		causes: "ACS or ATS settings that stop the NIC from reaching GPU memory, " +
			"above all with vendor error 81 under GPUDirect RDMA",
		advice:  "if the job works with NCCL_NET_GDR_LEVEL=LOC, that path is at fault; read ACS and ATS on the host",
		command: checkHost,
	},
	{
		weight:   secondary,
		families: []family{completion{"10|11", "11", "IBV_WC_REM_OP_ERR"}},
		meaning:  "an RDMA transfer failed with status 10 or 11: the peer's NIC could not use the peer's buffer",
		causes: "ACS or ATS settings on the peer that keep its NIC from GPU memory, " +
			"or a peer that had freed the buffer",
		advice:  "read the peer's log; then read ACS and ATS on the peer's host",
		command: checkHost,
	},
	{
		weight:   secondary,
		families: []family{completion{"12", "12", "IBV_WC_RETRY_EXC_ERR"}},
		meaning:  "an RDMA transfer failed with status 12, retries exceeded: the peer is unreachable",
		causes: "a peer that had died, a link that is down, rails with no route between them, " +
			"or on RoCE a wrong GID index or lost packets",
		advice: "read the peer's log, and try ib_write_bw between the two NICs; " +
			"see the ports' state on both machines",
		command: "ibv_devinfo",
	},
	{
		weight:   symptom,
		families: []family{completion{"5", "5", "IBV_WC_WR_FLUSH_ERR"}},
		meaning:  "an RDMA transfer was flushed with status 5, because its queue pair had already failed",
		causes:   "an earlier error on this machine or on its peer",
		advice:   "give explain the logs of all ranks, and each machine's dmesg",
	},
	{
		weight:   secondary,
		families: []family{completion{`\d+`, "9", "IBV_WC_REM_INV_REQ_ERR"}},
		meaning:  "an RDMA transfer failed",
		causes:   "a fault of the NIC or the fabric, or ranks whose NCCL versions or settings differ",
		advice:   "look the status up in ibv_poll_cq's enum ibv_wc_status, and give explain the dmesg of both machines",
	},
}

var registrationFailures = []failure{
	{
		lines: signatures{
			{nccl, "src/misc/ibvwrap.cc",
				`Call to ibv_(?:reg_\w+|create_cq|create_qp) failed with error Cannot allocate memory`,
				verbsWarning + "Call to ibv_create_cq failed with error Cannot allocate memory"},
		},
		meaning: "the RDMA driver refused to register or pin more memory",
		causes:  "a low memlock limit, which containers and services set for themselves, or a full BAR1 on the GPU",
		advice:  "see that the limit is unlimited where the job runs",
		command: "ulimit -l",
	},
	{
		lines: signatures{
			{nccl, "src/misc/ibvwrap.cc", `Call to ibv_reg_(?:mr|mr_iova2|dmabuf_mr) failed`,
				verbsWarning + "Call to ibv_reg_mr_iova2 failed with error Invalid argument"},
			{nccl, "src/misc/mlx5dvwrap.cc", marked,
				"NET/MLX5: «Call to mlx5dv_reg_dmabuf_mr failed» with error Invalid argument"},
		},
		meaning: "memory registration with the NIC failed",
		causes: "GPU and NIC drivers that do not fit each other, nvidia-peermem built for another RDMA stack, " +
			"dma-buf that one of the drivers lacks, or a low memlock limit",
		advice: "see that 'ulimit -l' is unlimited; a job that works with NCCL_NET_GDR_LEVEL=LOC points to peermem " +
			"or dma-buf, and one that works with NCCL_DMABUF_ENABLE=0 to dma-buf",
	},
	{
		lines:   signatures{{perftest, "src/perftest_resources.c", marked, "«Couldn't allocate MR»"}},
		meaning: "perftest could not register its buffer with the NIC",
		causes:  "a low memlock limit or, for a buffer on a GPU, neither nvidia-peermem nor dma-buf",
		advice:  "if it works without --use_cuda, load nvidia-peermem; if not, see that the limit is unlimited",
		command: "ulimit -l",
	},
}

var rdmaConnectionFailures = []failure{
	{
		lines: signatures{
			{perftest, "src/perftest_resources.c", `Failed to modify QP \d+ to RTR`, "Failed to modify QP 264 to RTR"},
		},
		meaning: "perftest could not set up its RDMA connection",
		causes:  "on RoCE a wrong GID index (-x) or no route to the peer's NIC",
		advice:  "compare ports and GIDs on both machines",
		command: "ibv_devinfo -v",
	},
	{
		lines: signatures{
			{nccl, "src/misc/ibvwrap.cc", marked,
				verbsWarning + "«Call to ibv_modify_qp failed» with 110 Connection timed out, on dev mlx5_0:1"},
		},
		meaning: "an RDMA connection could not be set up",
		causes: "on RoCE a wrong NCCL_IB_GID_INDEX or no route to the peer's NIC, " +
			"or a NIC that is not on the job's fabric",
		advice:  "name the fabric's NICs in NCCL_IB_HCA; compare ports and GIDs on both machines",
		command: "ibv_devinfo -v",
	},
	{
		lines: signatures{
			{nccl, "src/transport/net_ib.cc", marked,
				"NET/IB : Attempted to connect incompatible devices: " +
					"[0]mlx5_0:1/IB and [1]mlx5_1:1/RoCE. " +
					"«Try selecting NICs of only one link type» using NCCL_IB_HCA"},
		},
		meaning: "NCCL tried to join an InfiniBand port with a RoCE port",
		causes:  "a storage or management NIC that NCCL was not told to leave out",
		advice:  "name the fabric's NICs in NCCL_IB_HCA; see each port's link layer",
		command: "ibv_devinfo",
	},
	{
		weight: secondary,
		lines: signatures{
			{nccl, "src/transport/net_ib.cc", marked,
				"node1:41:52 [0] transport/net_ib.cc:203 NCCL WARN NET/IB : " +
					"mlx5_0:1 «async fatal event» on QP (0x7f10): local access violation work queue error"},
		},
		meaning: "a NIC reported a fatal error",
		causes:  "a write to GPU memory that ACS or the IOMMU stopped, or a NIC that was reset",
		advice:  "give explain the dmesg of guest and host; read ACS and ATS on the host",
		command: checkHost,
	},
}
