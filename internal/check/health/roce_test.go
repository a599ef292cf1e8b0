package health

import (
	"strings"
	"testing"
)

func address(gid, netdev string) change {
	return func(f *fakeMachine) { f.gid(3, "RoCE v2", gid, netdev) }
}

func mtu(netdev, bytes string) change { return write("sys/class/net/"+netdev+"/mtu", bytes) }

func TestRoCEOnFakeMachines(t *testing.T) {
	const a = " a: mlx5_0 port 1: "
	noAddress := remove(portDir + "gid_attrs/types/3")
	second := address("0000:0000:0000:0000:0000:ffff:0a00:0002", "eth0")
	onVLAN := address("0000:0000:0000:0000:0000:ffff:0a00:0001", "eth0.7")
	softRoCE := write("sys/class/infiniband/mlx5_0/parent", "eth0")
	for name, c := range map[string]struct {
		a, b   []change // b is nil for one machine
		want   string
		remedy string
	}{
		"a healthy pair":       {nil, []change{second, mtu("eth0", "4200")}, "", ""},
		"link-local":           {[]change{noAddress}, nil, "warn" + a + "eth0 has only a link-local address", "give eth0 an IPv4"},
		"link-local at both":   {[]change{noAddress}, []change{noAddress}, "warn a:\nwarn b:", ""},
		"link-local at one":    {[]change{noAddress}, []change{second}, "fail" + a + "eth0 has only a link-local address, which no router forwards, while b:", ""},
		"IPv6":                 {[]change{address("fd00:0000:0000:0000:0000:0000:0000:0001", "eth0")}, nil, "warn" + a + "eth0 has only the IPv6 address fd00::1", "AF_INET6"},
		"v1":                   {[]change{noAddress, remove(portDir + "gid_attrs/types/1")}, nil, "warn" + a + "it has only RoCE v1", ""},
		"no GID":               {[]change{remove(portDir + "gid_attrs")}, nil, "fail" + a + "its GID table is empty\nskip" + a + "the MTU", ""},
		"one address twice":    {nil, []change{}, "fail" + a + "b: mlx5_0 port 1 has the address 10.0.0.1 too\nfail b:", ""},
		"a byte too small":     {[]change{mtu("eth0", "4191")}, nil, "warn" + a + "eth0 has an MTU of 4191, which fits an RDMA MTU of 2048", ""},
		"enough for Soft-RoCE": {[]change{softRoCE, mtu("eth0", "4176")}, nil, "", ""},
		"unequal MTUs": {[]change{mtu("eth0", "1500")}, []change{second},
			"warn" + a + "eth0 has an MTU of 1500, which fits an RDMA MTU of 1024", ""},
		"a small VLAN": {[]change{onVLAN, mtu("eth0", "1500"), mtu("eth0.7", "1500")}, nil, "warn" + a + "eth0 has an MTU of 1500",
			"ip link set dev 'eth0' mtu 4200 && ip link set dev 'eth0.7' mtu 4200"},
		"down": {[]change{write(portDir+"state", "1: DOWN")}, nil, "skip a: mlx5_0: sysfs shows no active port", ""},
	} {
		t.Run(name, func(t *testing.T) {
			machines := []Machine{changedMachine(t, "a", c.a...)}
			if c.b != nil {
				machines = append(machines, changedMachine(t, "b", c.b...))
			}
			list := RoCE(machines)
			wantProblems(t, list, lines(c.want)...)
			if len(list) == 0 || !strings.Contains(list[0].Remedy.String(), c.remedy) {
				t.Errorf("want a first finding with the remedy %q, got %+v", c.remedy, list)
			}
		})
	}
}

func changedMachine(t *testing.T, name string, changes ...change) Machine {
	f := newFakeMachine(t)
	for _, apply := range changes {
		apply(f)
	}
	return f.machine(name)
}

func TestOtherFabricsGetNoRoCEFinding(t *testing.T) {
	infiniBand := changedMachine(t, "a", write(portDir+"link_layer", "InfiniBand"))
	iWARP := changedMachine(t, "b", write("sys/class/infiniband/mlx5_0/node_type", "4: RNIC"))
	if list := RoCE([]Machine{infiniBand, iWARP}); len(list) > 0 {
		t.Errorf("%+v", list)
	}
}
