package confine

import (
	"context"
	"encoding/binary"
	"errors"
	"io"
	"net"
	"net/netip"
	"os"
	"slices"
	"strings"
	"sync"
	"time"

	"golang.org/x/net/dns/dnsmessage"
	"golang.org/x/net/netutil"

	"github.com/dialfence/dialfence/internal/host"
)

const (
	dnsPort        = 53
	maxDatagram    = 4096
	maxUDPQueries  = 512 // in progress at one relay; more are dropped, and the resolver asks again
	maxTCPClients  = 128
	queryTimeout   = 10 * time.Second
	resolverMaxAge = 5 * time.Second
)

// resolverFiles follows the files that the command's resolver reads.
type resolverFiles struct {
	resolvConf, hosts string

	mu   sync.Mutex
	last *resolverConfig
	read time.Time
}

type resolverConfig struct {
	servers map[netip.Addr]netip.Addr // the values keep their zones
	search  []string
	names   map[netip.Addr][]string // from the hosts file
}

func (f *resolverFiles) config() *resolverConfig {
	f.mu.Lock()
	defer f.mu.Unlock()
	if time.Since(f.read) < resolverMaxAge {
		return f.last
	}
	c := &resolverConfig{servers: map[netip.Addr]netip.Addr{}, names: map[netip.Addr][]string{}}
	for _, line := range readLines(f.resolvConf) {
		if addr, err := netip.ParseAddr(line[1]); err == nil && line[0] == "nameserver" {
			c.servers[host.Normalize(addr)] = addr.Unmap()
		} else if line[0] == "search" || line[0] == "domain" {
			c.search = lowerNames(line[1:])
		}
	}
	for _, line := range readLines(f.hosts) {
		addr, err := netip.ParseAddr(line[0])
		// A list of blocked sites gives thousands of names to one address.
		if addr = host.Normalize(addr); err == nil && len(c.names[addr]) < maxLookupsPerAddr {
			c.names[addr] = append(c.names[addr], lowerNames(line[1:])...)
		}
	}
	// These are the resolvers' own defaults.
	hasServers := len(c.servers) > 0
	for _, addr := range []netip.Addr{loopback4, netip.IPv6Loopback()} {
		c.names[addr] = append(c.names[addr], "localhost")
		if !hasServers {
			c.servers[addr] = addr
		}
	}
	f.last, f.read = c, time.Now()
	return c
}

var loopback4 = netip.AddrFrom4([4]byte{127, 0, 0, 1})

// readLines returns the words of each line that has at least two.
func readLines(path string) (lines [][]string) {
	data, _ := os.ReadFile(path) // resolvers take an unreadable file as empty
	for line := range strings.Lines(string(data)) {
		line, _, _ = strings.Cut(line, "#")
		if words := strings.Fields(line); len(words) >= 2 {
			lines = append(lines, words)
		}
	}
	return lines
}

func lowerNames(words []string) (names []string) {
	for _, word := range words {
		if h, err := host.Parse(word); err == nil && h.Name != "" {
			names = append(names, h.Name)
		}
	}
	return names
}

// A relay stands in for one name server, on loopback.
type relay struct {
	guard  *guard
	server netip.AddrPort
	udp    *net.UDPConn
	tcp    net.Listener

	ctx     context.Context
	cancel  context.CancelFunc
	running sync.WaitGroup
	queries chan struct{} // a semaphore
}

func startRelay(g *guard, server netip.AddrPort) (_ *relay, err error) {
	local := netip.AddrPortFrom(loopback4, 0)
	if server.Addr().Is6() { // the command's socket may be for IPv6 only
		local = netip.AddrPortFrom(netip.IPv6Loopback(), 0)
	}
	r := &relay{guard: g, server: server, queries: make(chan struct{}, maxUDPQueries)}
	if r.udp, err = net.ListenUDP("udp", net.UDPAddrFromAddrPort(local)); err != nil {
		return nil, err
	}
	if r.tcp, err = net.Listen("tcp", local.String()); err != nil {
		r.udp.Close()
		return nil, err
	}
	r.tcp = netutil.LimitListener(r.tcp, maxTCPClients)
	r.ctx, r.cancel = context.WithCancel(context.Background())
	r.running.Go(r.serveUDP)
	r.running.Go(r.serveTCP)
	return r, nil
}

func (r *relay) close() {
	r.cancel()
	r.udp.Close()
	r.tcp.Close()
	r.running.Wait()
}

func (r *relay) udpAddr() netip.AddrPort { return r.udp.LocalAddr().(*net.UDPAddr).AddrPort() }
func (r *relay) tcpAddr() netip.AddrPort { return r.tcp.Addr().(*net.TCPAddr).AddrPort() }

func (r *relay) serveUDP() {
	buf := make([]byte, maxDatagram)
	for r.ctx.Err() == nil {
		if n, client, err := r.udp.ReadFromUDPAddrPort(buf); err == nil {
			r.handleDatagram(slices.Clone(buf[:n]), client)
		}
	}
}

// handleDatagram answers a query in the background.
func (r *relay) handleDatagram(query []byte, client netip.AddrPort) {
	select {
	case r.queries <- struct{}{}:
	default:
		return
	}
	r.running.Go(func() {
		if reply := r.answer("udp", query); reply != nil {
			_, _ = r.udp.WriteToUDPAddrPort(reply, client) // the resolver asks again
		}
		<-r.queries
	})
}

func (r *relay) serveTCP() {
	for r.ctx.Err() == nil {
		conn, err := r.tcp.Accept()
		if err != nil {
			time.Sleep(10 * time.Millisecond) // descriptors may have run out
			continue
		}
		r.running.Go(func() {
			defer conn.Close()
			defer context.AfterFunc(r.ctx, func() { conn.Close() })()
			for conn.SetDeadline(time.Now().Add(2*queryTimeout)) == nil {
				query, err := readMessage(conn)
				if err != nil {
					return
				}
				if reply := r.answer("tcp", query); reply == nil || writeMessage(conn, reply) != nil {
					return
				}
			}
		})
	}
}

// answer returns the reply to a packet, or nil if the packet is not a query.
func (r *relay) answer(network string, packet []byte) []byte {
	var m dnsmessage.Message
	if m.Unpack(packet) != nil || m.Response || len(m.Questions) != 1 {
		return nil
	}
	question, audit := m.Questions[0], r.guard.opts.Audit
	name := strings.TrimSuffix(question.Name.String(), ".")
	if host.IsASCII(name) { // ToLower would turn the Kelvin sign into a k
		name = strings.ToLower(name)
	}
	decision, lookup := r.guard.decideQuery(name)
	if !audit {
		if !decision.Allowed {
			r.guard.logRefusedQuery(name, decision)
			return failure(&m, dnsmessage.RCodeNameError)
		}
		if packet = onlyQuestion(&m); packet == nil {
			return failure(&m, dnsmessage.RCodeRefused)
		}
	}

	reply, answers, err := r.exchange(network, packet, m.ID)
	if err != nil {
		return failure(&m, dnsmessage.RCodeServerFailure)
	}
	if !decision.Allowed && len(answers) > 0 {
		r.guard.logRefusedQuery(name, decision)
	}
	// As for a resolver, the addresses at the end of a CNAME chain are those of the name.
	for _, answer := range answers {
		ttl := time.Duration(answer.Header.TTL) * time.Second
		switch record := answer.Body.(type) {
		case *dnsmessage.AResource:
			r.guard.remember(lookup, netip.AddrFrom4(record.A), ttl, time.Now())
		case *dnsmessage.AAAAResource:
			r.guard.remember(lookup, netip.AddrFrom16(record.AAAA).Unmap(), ttl, time.Now())
		}
	}
	return reply
}

// onlyQuestion packs a standard query without anything else that could carry data out.
func onlyQuestion(m *dnsmessage.Message) []byte {
	if m.OpCode != 0 {
		return nil
	}
	query := dnsmessage.Message{Header: m.Header, Questions: m.Questions}
	for _, record := range m.Additionals {
		if record.Header.Type == dnsmessage.TypeOPT {
			var header dnsmessage.ResourceHeader
			_ = header.SetEDNS0(min(int(record.Header.Class), maxDatagram), 0, record.Header.DNSSECAllowed()) // it never fails
			query.Additionals = []dnsmessage.Resource{{Header: header, Body: &dnsmessage.OPTResource{}}}
		}
	}
	packet, _ := query.Pack() // nil after an error
	return packet
}

func failure(query *dnsmessage.Message, code dnsmessage.RCode) []byte {
	header := dnsmessage.Header{ID: query.ID, Response: true, RecursionDesired: query.RecursionDesired, RecursionAvailable: true, RCode: code}
	packet, _ := (&dnsmessage.Message{Header: header, Questions: query.Questions}).Pack() // nil after an error
	return packet
}

// exchange sends a query to the name server, and returns its reply with the answers that can be read.
func (r *relay) exchange(network string, query []byte, id uint16) (reply []byte, answers []dnsmessage.Resource, err error) {
	ctx, cancel := context.WithTimeout(r.ctx, queryTimeout)
	defer cancel()
	conn, err := new(net.Dialer).DialContext(ctx, network, r.server.String())
	if err != nil {
		return nil, nil, err
	}
	defer conn.Close()
	defer context.AfterFunc(ctx, func() { conn.Close() })()

	for err = writeMessage(conn, query); err == nil; {
		var parser dnsmessage.Parser
		reply, err = readMessage(conn)
		if header, _ := parser.Start(reply); err != nil || !header.Response || header.ID != id {
			continue
		}
		_ = parser.SkipAllQuestions() // Answer then fails too
		for answer, err := parser.Answer(); err == nil; answer, err = parser.Answer() {
			answers = append(answers, answer)
		}
		return reply, answers, nil
	}
	return nil, nil, err
}

// readMessage reads a datagram or, from TCP, a message with its length before it.
func readMessage(conn net.Conn) ([]byte, error) {
	if _, ok := conn.(*net.UDPConn); ok {
		buf := make([]byte, maxDatagram)
		n, err := conn.Read(buf)
		return buf[:n], err
	}
	var size uint16
	sizeErr := binary.Read(conn, binary.BigEndian, &size)
	buf := make([]byte, size)
	_, err := io.ReadFull(conn, buf)
	return buf, errors.Join(sizeErr, err)
}

func writeMessage(conn net.Conn, message []byte) error {
	if _, ok := conn.(*net.UDPConn); !ok {
		message = append(binary.BigEndian.AppendUint16(nil, uint16(len(message))), message...)
	}
	_, err := conn.Write(message)
	return err
}
