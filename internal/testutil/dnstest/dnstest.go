// Package dnstest is a real DNS server on loopback with scripted answers, for tests and demos.
package dnstest

import (
	"context"
	"encoding/binary"
	"io"
	"net"
	"net/netip"
	"strings"
	"sync"
	"time"

	"golang.org/x/net/dns/dnsmessage"
)

// A Reply is the server's behavior towards one lookup.
type Reply struct {
	Addrs    []netip.Addr // the A and AAAA records, with a TTL of zero
	Fail     bool         // answer SERVFAIL
	Stall    bool         // never answer
	Truncate bool         // say that the answer is truncated, over TCP too
	OnlyTCP  bool         // say so over UDP, and give no records there
	CNAME    string       // an alias, ending in a dot, that has the records
}

// Addrs returns a Reply with these addresses.
func Addrs(addrs ...string) Reply {
	var r Reply
	for _, s := range addrs {
		r.Addrs = append(r.Addrs, netip.MustParseAddr(s))
	}
	return r
}

// A Server answers over UDP and TCP. A name without a script does not exist.
type Server struct {
	udp     net.PacketConn
	tcp     net.Listener
	observe func(request []byte)

	ctx     context.Context
	stop    context.CancelFunc
	running sync.WaitGroup

	mu      sync.Mutex
	scripts map[string][]Reply
	queries map[query]int
}

type query struct {
	name string
	kind dnsmessage.Type
}

// Start starts a Server on 127.0.0.1.
func Start() (*Server, error) { return StartAt("127.0.0.1:0", func([]byte) {}) }

// StartAt starts a Server that shows each request to observe, even one that is malformed or cut short.
func StartAt(address string, observe func(request []byte)) (*Server, error) {
	udp, err := net.ListenPacket("udp", address)
	if err != nil {
		return nil, err
	}
	tcp, err := net.Listen("tcp", address)
	if err != nil {
		udp.Close()
		return nil, err
	}
	s := &Server{udp: udp, tcp: tcp, observe: observe, scripts: map[string][]Reply{}, queries: map[query]int{}}
	s.ctx, s.stop = context.WithCancel(context.Background())
	s.running.Go(s.serveUDP)
	s.running.Go(s.serveTCP)
	return s, nil
}

// Close stops the server and waits for its goroutines.
func (s *Server) Close() {
	s.stop()
	s.udp.Close()
	s.tcp.Close()
	s.running.Wait()
}

// Resolver returns a resolver that sends every query to s, and none anywhere else.
func (s *Server) Resolver() *net.Resolver {
	return &net.Resolver{PreferGo: true, Dial: func(ctx context.Context, network, _ string) (net.Conn, error) {
		addr := s.udp.LocalAddr()
		if strings.HasPrefix(network, "tcp") {
			addr = s.tcp.Addr()
		}
		if err := s.ctx.Err(); err != nil {
			return nil, err
		}
		conn, err := new(net.Dialer).DialContext(ctx, addr.Network(), addr.String())
		if err == nil {
			// Package net would wait seconds for a stalled query, even after its caller has left.
			context.AfterFunc(ctx, func() { conn.Close() })
		}
		return conn, err
	}}
}

// Set makes name resolve to addrs.
func (s *Server) Set(name string, addrs ...string) { s.Script(name, Addrs(addrs...)) }

// Script gives successive lookups of name one reply each, and the last from
// then on. It starts the count of Lookups again.
func (s *Server) Script(name string, replies ...Reply) {
	name = key(name)
	s.mu.Lock()
	defer s.mu.Unlock()
	s.scripts[name] = replies
	delete(s.queries, query{name, dnsmessage.TypeA})
	delete(s.queries, query{name, dnsmessage.TypeAAAA})
}

// Lookups returns how often name was looked up. The A and AAAA queries of one
// lookup count once, and so does its repetition over TCP.
func (s *Server) Lookups(name string) int {
	name = key(name)
	s.mu.Lock()
	defer s.mu.Unlock()
	return max(s.queries[query{name, dnsmessage.TypeA}], s.queries[query{name, dnsmessage.TypeAAAA}])
}

// Queries returns how many queries the server has had, of any name and type.
func (s *Server) Queries() (total int) {
	s.mu.Lock()
	defer s.mu.Unlock()
	for _, n := range s.queries {
		total += n
	}
	return total
}

func key(name string) string { return strings.ToLower(strings.TrimSuffix(name, ".")) }

func (s *Server) serveUDP() {
	buf := make([]byte, 4096)
	for {
		n, from, err := s.udp.ReadFrom(buf)
		if err != nil {
			return
		}
		if reply := s.answer(buf[:n], true); reply != nil {
			_, _ = s.udp.WriteTo(reply, from) // a lost reply is the client's timeout
		}
	}
}

func (s *Server) serveTCP() {
	for {
		conn, err := s.tcp.Accept()
		if err != nil {
			return
		}
		s.running.Go(func() {
			ctx, cancel := context.WithTimeout(s.ctx, time.Minute)
			defer cancel()
			context.AfterFunc(ctx, func() { conn.Close() })
			for s.exchange(conn) == nil {
			}
		})
	}
}

func (s *Server) exchange(conn net.Conn) error {
	var size uint16
	if err := binary.Read(conn, binary.BigEndian, &size); err != nil {
		return err
	}
	request, _ := io.ReadAll(io.LimitReader(conn, int64(size))) // after an error, the next read fails too
	reply := s.answer(request, false)
	if reply == nil {
		return nil
	}
	_, err := conn.Write(append(binary.BigEndian.AppendUint16(nil, uint16(len(reply))), reply...))
	return err
}

// next returns the reply to a query, and false if the name does not exist.
func (s *Server) next(q query, udp bool) (Reply, bool) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if udp || s.queries[q] == 0 {
		s.queries[q]++
	}
	script := s.scripts[q.name]
	if len(script) == 0 {
		return Reply{}, false
	}
	return script[min(s.queries[q], len(script))-1], true
}

// answer returns the packet to send, or nil for none.
func (s *Server) answer(request []byte, udp bool) []byte {
	s.observe(request)
	var m dnsmessage.Message
	if m.Unpack(request) != nil || len(m.Questions) != 1 {
		return nil
	}
	q := m.Questions[0]
	reply, exists := s.next(query{key(q.Name.String()), q.Type}, udp)
	m.Header = dnsmessage.Header{ID: m.ID, Response: true, Authoritative: true, RecursionAvailable: true, Truncated: reply.Truncate}
	m.Additionals = nil
	switch {
	case reply.Stall:
		return nil
	case reply.Fail:
		m.RCode = dnsmessage.RCodeServerFailure
	case !exists:
		m.RCode = dnsmessage.RCodeNameError
	}
	header := dnsmessage.ResourceHeader{Name: q.Name, Class: dnsmessage.ClassINET}
	if reply.CNAME != "" {
		alias := dnsmessage.MustNewName(reply.CNAME)
		m.Answers = append(m.Answers, dnsmessage.Resource{Header: header, Body: &dnsmessage.CNAMEResource{CNAME: alias}})
		header.Name = alias
	}
	for _, addr := range reply.Addrs {
		switch {
		case addr.Is4() && q.Type == dnsmessage.TypeA:
			m.Answers = append(m.Answers, dnsmessage.Resource{Header: header, Body: &dnsmessage.AResource{A: addr.As4()}})
		case addr.Is6() && q.Type == dnsmessage.TypeAAAA:
			m.Answers = append(m.Answers, dnsmessage.Resource{Header: header, Body: &dnsmessage.AAAAResource{AAAA: addr.As16()}})
		}
	}
	packet, err := m.Pack()
	if err == nil && udp && (len(packet) > 512 || reply.OnlyTCP) {
		m.Truncated, m.Answers = true, nil
		packet, err = m.Pack()
	}
	if err != nil {
		return nil
	}
	return packet
}
