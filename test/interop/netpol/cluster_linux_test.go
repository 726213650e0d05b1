package netpol

import (
	"context"
	"fmt"
	"net"
	"net/netip"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	networkingv1 "k8s.io/api/networking/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/client-go/informers"
	"k8s.io/client-go/kubernetes/fake"
	"k8s.io/client-go/tools/cache"
	"sigs.k8s.io/kube-network-policies/pkg/networkpolicy"
)

// A cluster is three namespaces in a row. The node routes and translates between
// the operator's pod and an outside that holds every destination, other pods too.
//
//	pod 10.244.0.2 --- node --- outside
type cluster struct {
	pod      namespace
	policies cache.Store // what the enforcer reads
}

// A machine is a pod, or a host outside the cluster if namespace is "outside".
// The enforcer panics on an address of no pod, so those are pods to it as well.
type machine struct{ namespace, label, addrs string }

var (
	operator = machine{"ops", "app=operator", "10.244.0.2 fd00:244::2"}
	machines = []machine{
		{"ran", "app=gnb", "10.244.1.5 fd00:244:1::5"},
		{"ran", "app=database", "10.244.1.6"},
		{"tenant", "app=gnb", "10.244.1.7"},
		{"kube-system", "k8s-app=kube-dns", "10.244.1.53"},
		{"outside", "app=hosts", "172.18.0.2 10.20.1.1 10.20.9.1 10.30.0.1 fd00:20::1 fd00:20::9 11.0.0.1 11.0.0.9 2a00::1 64:ff9b::b00:1 64:ff9b::b00:9"},
	}
	// clusterIPs are the translations that kube-proxy would set up.
	clusterIPs = map[string]string{
		"10.96.0.1:443":     "172.18.0.2:6443",
		"10.96.0.10:53":     "10.244.1.53:53",
		"10.96.0.7:8001":    "10.244.1.5:9001",
		"[fd00:96::7]:8001": "[fd00:244:1::5]:9001",
		"10.96.0.8:8001":    "10.244.1.7:9001",
	}
	// Every machine answers on these, by TCP and UDP.
	openPorts = []uint16{53, 443, 3128, 6443, 8000, 8001, 8100, 8101, 9001}
)

func startCluster(t *testing.T) *cluster {
	t.Helper()
	node, pod, outside := openNamespace(t, false), openNamespace(t, true), openNamespace(t, true)
	for _, ns := range []namespace{node, pod, outside} {
		ns.set(t, "ipv6/conf/default/disable_ipv6", "0")
		ns.set(t, "ipv6/conf/default/accept_dad", "0")
		ns.run(t, "ip link set lo up")
	}
	for link, peer := range map[string]struct {
		namespace
		net int
	}{"pod": {pod, 244}, "outside": {outside, 250}} {
		node.run(t, fmt.Sprintf(`
			ip link add %[1]s type veth peer name eth0 netns %[3]s
			ip address add 10.%[2]d.0.1/24 dev %[1]s
			ip address add fd00:%[2]d::1/64 dev %[1]s
			ip link set %[1]s up`, link, peer.net, peer.path()))
		peer.run(t, fmt.Sprintf(`
			ip address add 10.%[1]d.0.2/24 dev eth0
			ip address add fd00:%[1]d::2/64 dev eth0
			ip link set eth0 up
			ip route add default via 10.%[1]d.0.1
			ip route add default via fd00:%[1]d::1`, peer.net))
	}
	node.set(t, "ipv4/ip_forward", "1")
	node.set(t, "ipv6/conf/all/forwarding", "1")
	// The enforcer's own rules need nftables' queue statement, which not every kernel has.
	node.run(t, `
		ip route add default via 10.250.0.2
		ip route add default via fd00:250::2
		iptables -A FORWARD -m conntrack --ctstate NEW -j NFQUEUE --queue-num 100
		ip6tables -A FORWARD -m conntrack --ctstate NEW -j NFQUEUE --queue-num 100`)

	for service, endpoint := range clusterIPs {
		from, program := netip.MustParseAddrPort(service), "iptables"
		if from.Addr().Is6() {
			program = "ip6tables"
		}
		for _, protocol := range []string{"tcp", "udp"} {
			node.run(t, fmt.Sprintf("%s -t nat -A PREROUTING -d %s -p %s --dport %d -j DNAT --to-destination %s",
				program, from.Addr(), protocol, from.Port(), endpoint))
		}
	}
	for _, m := range machines {
		for addr := range strings.FieldsSeq(m.addrs) {
			outside.run(t, "ip address add "+addr+" dev eth0")
			for _, port := range openPorts {
				listen(t, outside, netip.AddrPortFrom(netip.MustParseAddr(addr), port).String())
			}
		}
	}
	return &cluster{pod, startEnforcer(t)}
}

// listen completes TCP handshakes, for which the backlog is enough, and echoes UDP.
func listen(t *testing.T, ns namespace, address string) {
	t.Helper()
	var (
		tcp net.Listener
		udp net.PacketConn
	)
	require.NoError(t, ns.do(func() (err error) {
		if tcp, err = net.Listen("tcp", address); err == nil {
			udp, err = net.ListenPacket("udp", address)
		}
		return err
	}))
	t.Cleanup(func() {
		tcp.Close()
		udp.Close()
	})
	go func() {
		for buf := make([]byte, 1); ; {
			_, from, err := udp.ReadFrom(buf)
			if err != nil {
				return
			}
			_, _ = udp.WriteTo(buf, from) // the client asks again
		}
	}()
}

func (m machine) pod() *corev1.Pod {
	key, value, _ := strings.Cut(m.label, "=")
	pod := &corev1.Pod{
		ObjectMeta: metav1.ObjectMeta{Namespace: m.namespace, Name: value, Labels: map[string]string{key: value}},
		Spec: corev1.PodSpec{NodeName: "node", Containers: []corev1.Container{{
			Ports: []corev1.ContainerPort{{Name: "control", ContainerPort: 9001, Protocol: corev1.ProtocolTCP}},
		}}},
		Status: corev1.PodStatus{Phase: corev1.PodRunning},
	}
	for addr := range strings.FieldsSeq(m.addrs) {
		pod.Status.PodIPs = append(pod.Status.PodIPs, corev1.PodIP{IP: addr})
	}
	return pod
}

// startEnforcer runs kube-network-policies in the process's namespace, the node's.
func startEnforcer(t *testing.T) cache.Store {
	t.Helper()
	objects := []runtime.Object{operator.pod()}
	for _, m := range machines {
		objects = append(objects, m.pod())
	}
	for _, name := range []string{"ops", "ran", "tenant", "kube-system", "outside"} {
		objects = append(objects, &corev1.Namespace{ObjectMeta: metav1.ObjectMeta{Name: name, Labels: map[string]string{corev1.LabelMetadataName: name}}})
	}
	client := fake.NewClientset(objects...)
	factory := informers.NewSharedInformerFactory(client, 0)
	policies, core := factory.Networking().V1().NetworkPolicies(), factory.Core().V1()
	enforcer, err := networkpolicy.NewController(client, policies, core.Namespaces(), core.Pods(), core.Nodes(), nil, nil, nil,
		networkpolicy.Config{NodeName: "node", QueueID: 100, NRIdisabled: true})
	require.NoError(t, err)

	factory.Start(t.Context().Done())
	factory.WaitForCacheSync(t.Context().Done())
	ended := make(chan error, 1)
	go func() { ended <- enforcer.Run(t.Context()) }()
	t.Cleanup(func() { require.NoError(t, <-ended) })
	return policies.Informer().GetStore()
}

// enforce puts np in force at once, until the test ends.
func (c *cluster) enforce(t *testing.T, np *networkingv1.NetworkPolicy) {
	t.Helper()
	require.NoError(t, c.policies.Add(np))
	t.Cleanup(func() { require.NoError(t, c.policies.Delete(np)) })
}

// connect is a plain net.Dialer in the operator's pod.
func (c *cluster) connect(ctx context.Context, network, address string) (conn net.Conn, err error) {
	err = c.pod.do(func() (err error) {
		conn, err = new(net.Dialer).DialContext(ctx, network, address)
		return err
	})
	return conn, err
}

// reach tries "ip:port" or "ip:port/udp" until it answers or ctx ends.
func (c *cluster) reach(ctx context.Context, target string) error {
	address, isUDP := strings.CutSuffix(target, "/udp")
	network := map[bool]string{false: "tcp", true: "udp"}[isUDP]
	conn, err := c.connect(ctx, network, address)
	if err != nil {
		return err
	}
	defer conn.Close()
	for buf := make([]byte, 1); isUDP; {
		if err := conn.SetDeadline(time.Now().Add(250 * time.Millisecond)); err != nil {
			return err
		}
		if _, err := conn.Write(buf); err != nil {
			return err
		}
		if _, err := conn.Read(buf); err == nil || ctx.Err() != nil {
			return err
		}
	}
	return nil
}
