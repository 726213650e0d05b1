// Package gnbsim simulates the remote-control server of an OCUDU gNB, for the
// keys of ntn_config_update that the controller sends. It has the real server's
// size limit, replies and queue, and like that server it checks no value's range.
// Other keys are ignored, and other commands are unknown.
package gnbsim

import (
	"context"
	"encoding/json"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/netip"
	"strings"
	"sync"
	"time"

	"github.com/coder/websocket"

	"github.com/dialfence/dialfence/examples/internal/ocudu"
)

// DefaultCell is the first cell of a gNB with default settings.
var DefaultCell = ocudu.Cell{PLMN: "00101", NCI: 6733824}

// Options configure a Server. The zero value serves DefaultCell on a free port.
type Options struct {
	// Address is a loopback "ip:port". The protocol has no authentication, so no other is accepted.
	Address string
	// Listener, if not nil, is served in place of Address. It is for a network in memory.
	Listener net.Listener
	Cells    []ocudu.Cell
	// Now is the gNB's clock; the default is time.Now.
	Now func() time.Time
	// OnRequest runs after a request has had its effect and before the reply is
	// sent. ctx ends when the server is closed. With an error, the connection is
	// dropped and the reply is lost.
	OnRequest func(ctx context.Context, request, reply []byte) error
}

// Stats count what a Server has seen.
type Stats struct {
	Connections int // TCP connections accepted
	Requests    int // messages read
	Queued      int // updates that took a slot in a queue
	PeakQueue   int // the most slots that were ever taken in one cell
}

// A Server is a running simulator.
type Server struct {
	opts Options
	addr netip.AddrPort
	http *http.Server
	stop context.CancelFunc

	mu     sync.Mutex // held for a whole request: the real server has one thread
	queues map[ocudu.Cell][]time.Time
	stats  Stats
}

// Start listens and serves until Close.
func Start(opts Options) (*Server, error) {
	if opts.Address == "" {
		opts.Address = "127.0.0.1:0"
	}
	if addr, err := netip.ParseAddrPort(opts.Address); err != nil || !addr.Addr().IsLoopback() {
		return nil, fmt.Errorf("%q is not a loopback address and port, such as 127.0.0.1:8001", opts.Address)
	}
	if opts.Now == nil {
		opts.Now = time.Now
	}
	if len(opts.Cells) == 0 {
		opts.Cells = []ocudu.Cell{DefaultCell}
	}
	listener := opts.Listener
	if listener == nil {
		var err error
		if listener, err = net.Listen("tcp", opts.Address); err != nil {
			return nil, err
		}
	}
	ctx, stop := context.WithCancel(context.Background())
	s := &Server{opts: opts, addr: listener.Addr().(*net.TCPAddr).AddrPort(), stop: stop, queues: map[ocudu.Cell][]time.Time{}}
	for _, cell := range opts.Cells {
		s.queues[cell] = nil
	}
	s.http = &http.Server{
		Handler:           http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) { s.serve(ctx, w, r) }),
		ReadHeaderTimeout: 10 * time.Second,
		ConnState: func(_ net.Conn, state http.ConnState) {
			if state == http.StateNew {
				s.mu.Lock()
				defer s.mu.Unlock()
				s.stats.Connections++
			}
		},
	}
	go s.http.Serve(listener) //nolint:errcheck // It ends with Close.
	return s, nil
}

// Addr returns the address that s listens on.
func (s *Server) Addr() netip.AddrPort { return s.addr }

// Stats returns the counts so far.
func (s *Server) Stats() Stats {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.stats
}

// Close stops listening and drops every connection, as a killed gNB does.
func (s *Server) Close() error {
	defer s.stop()
	return s.http.Close()
}

func (s *Server) serve(ctx context.Context, w http.ResponseWriter, r *http.Request) {
	if !strings.EqualFold(r.Header.Get("Upgrade"), "websocket") {
		http.NotFound(w, r)
		return
	}
	first, _, _ := strings.Cut(r.Header.Get("Sec-WebSocket-Protocol"), ",")
	conn, err := websocket.Accept(w, r, &websocket.AcceptOptions{
		Subprotocols:       strings.Fields(first),
		InsecureSkipVerify: true, // the real server does not look at Origin
	})
	if err != nil {
		return
	}
	defer conn.CloseNow()
	conn.SetReadLimit(-1) // the library's limit sends a close frame, and the real server sends none
	for {
		kind, reader, err := conn.Reader(ctx)
		if err != nil {
			return
		}
		request, err := io.ReadAll(io.LimitReader(reader, ocudu.MaxMessage+1))
		if err != nil || len(request) > ocudu.MaxMessage {
			return
		}
		reply, err := json.Marshal(s.handle(kind, request))
		if err == nil && s.opts.OnRequest != nil {
			err = s.opts.OnRequest(ctx, request, reply)
		}
		if err != nil || conn.Write(ctx, websocket.MessageText, reply) != nil {
			return
		}
	}
}

type reply struct {
	Cmd       string `json:"cmd,omitempty"`
	Error     string `json:"error,omitempty"`
	Timestamp string `json:"timestamp"`
}

func (s *Server) handle(kind websocket.MessageType, request []byte) reply {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.stats.Requests++
	now := s.opts.Now()
	r := reply{Timestamp: now.UTC().Format(ocudu.TimeLayout)}
	if kind != websocket.MessageText {
		r.Error = "This WebSocket server only supports opcode TEXT messages"
		return r
	}
	var updates []update
	r.Cmd, updates, r.Error = parseRequest(request, now)

	// Cells are applied one by one, so a refused one leaves the others applied.
	var refused []string
	for _, u := range updates {
		if !s.enqueue(u, now) {
			refused = append(refused, fmt.Sprintf("PLMN=%s, NCI=%d", u.cell.PLMN, u.cell.NCI))
		}
	}
	if len(refused) > 0 {
		r.Error = fmt.Sprintf("NTN update command procedure failed for %d cell(s): [%s]", len(refused), strings.Join(refused, ", "))
	}
	return r
}

// enqueue reports whether the cell exists and had room. Its queue is in arrival
// order, so an update leaves it only after all that came before.
func (s *Server) enqueue(u update, now time.Time) bool {
	queue, known := s.queues[u.cell]
	for len(queue) > 0 && !queue[0].After(now) {
		queue = queue[1:]
	}
	if !known || len(queue) == ocudu.QueueSize {
		return false
	}
	s.queues[u.cell] = append(queue, u.epoch)
	s.stats.Queued++
	s.stats.PeakQueue = max(s.stats.PeakQueue, len(queue)+1)
	return true
}
