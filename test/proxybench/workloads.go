//go:build linux

package main

import (
	"bufio"
	"cmp"
	"crypto/tls"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/url"
	"sync"
	"time"
)

const (
	clients     = 8 // at once
	tunnels     = 4000
	requests    = 12_000
	idleTunnels = 2000
)

// A workload measures one cost of a running proxy.
type workload struct {
	name, unit string
	logLines   int // the least that the proxy must have logged afterwards; it may buffer the last
	measure    func(*process, targets) (float64, error)
}

var workloads = []workload{
	{"CPU to open, use and close a tunnel", "µs", tunnels, func(p *process, t targets) (float64, error) {
		seconds, err := perOperation(p.cpuSeconds, tunnels, func() error { return useTunnel(p, t.echo) })
		return seconds * 1e6, err
	}},
	{"CPU for a forwarded request", "µs", requests, func(p *process, t targets) (float64, error) {
		transport := &http.Transport{Proxy: http.ProxyURL(&url.URL{Scheme: "http", Host: p.address}), MaxIdleConnsPerHost: clients}
		defer transport.CloseIdleConnections()
		client := &http.Client{Transport: transport, Timeout: time.Minute}
		seconds, err := perOperation(p.cpuSeconds, requests, func() error { return get(client, t.web) })
		return seconds * 1e6, err
	}},
	{"CPU for 1 GiB through a tunnel", "s", 0, func(p *process, t targets) (float64, error) {
		return perOperation(p.cpuSeconds, 1, func() error { return download(p, t.download) })
	}},
	{"Memory for an idle tunnel", "KiB", 0, func(p *process, t targets) (float64, error) {
		open := make(chan *tunnel, 2*idleTunnels)
		defer func() {
			for len(open) > 0 {
				(<-open).Close()
			}
		}()
		return perOperation(p.residentKiB, idleTunnels, func() error {
			tunnel, err := openTunnel(p, t.echo)
			if err != nil {
				return err
			}
			open <- tunnel
			return tunnel.echo()
		})
	}},
}

// perOperation returns by how much gauge grows for each of n operations. A tenth
// as many come first, as a warm-up.
func perOperation(gauge func() (float64, error), n int, operation func() error) (float64, error) {
	if err := repeat(n/10, operation); err != nil {
		return 0, err
	}
	before, errBefore := gauge()
	err := repeat(n, operation)
	after, errAfter := gauge()
	return (after - before) / float64(n), errors.Join(errBefore, err, errAfter)
}

// repeat shares n operations among the clients.
func repeat(n int, operation func() error) error {
	var running sync.WaitGroup
	errs := make([]error, clients)
	for client := range clients {
		running.Go(func() {
			for i := client; i < n && errs[client] == nil; i += clients {
				errs[client] = operation()
			}
		})
	}
	running.Wait()
	return cmp.Or(errs...)
}

// clientHello is what each tunnel carries, so that the check of its server name is measured.
var clientHello = func() []byte {
	client, server := net.Pipe()
	defer server.Close()
	go func() { _ = tls.Client(client, &tls.Config{ServerName: "bench.example"}).Handshake() }()
	hello := make([]byte, 16<<10)
	n, _ := server.Read(hello)
	return hello[:n]
}()

type tunnel struct {
	net.Conn
	reader *bufio.Reader
}

func openTunnel(p *process, target string) (*tunnel, error) {
	conn, err := net.Dial("tcp", p.address)
	if err != nil {
		return nil, err
	}
	t := &tunnel{conn, bufio.NewReader(conn)}
	_ = conn.SetDeadline(time.Now().Add(5 * time.Minute))
	fmt.Fprintf(conn, "CONNECT %s HTTP/1.1\r\nHost: %[1]s\r\n\r\n", target)
	resp, err := http.ReadResponse(t.reader, &http.Request{Method: http.MethodConnect}) //nolint:bodyclose // the body is the tunnel
	if err == nil && resp.StatusCode != http.StatusOK {
		err = errors.New(resp.Status)
	}
	if err != nil {
		conn.Close()
		return nil, err
	}
	return t, nil
}

func (t *tunnel) echo() error {
	if _, err := t.Write(clientHello); err != nil {
		return err
	}
	_, err := t.reader.Discard(len(clientHello))
	return err
}

func useTunnel(p *process, target string) error {
	t, err := openTunnel(p, target)
	if err != nil {
		return err
	}
	defer t.Close()
	return t.echo()
}

func download(p *process, target string) error {
	t, err := openTunnel(p, target)
	if err != nil {
		return err
	}
	defer t.Close()
	chunk := make([]byte, 1<<20)
	for i := 0; i < gibibyte/len(chunk) && err == nil; i++ {
		_, err = io.ReadFull(t.reader, chunk)
	}
	return err
}

func get(client *http.Client, target string) error {
	resp, err := client.Get("http://" + target + "/")
	if err != nil {
		return err
	}
	defer resp.Body.Close()
	if resp.StatusCode != http.StatusOK {
		return errors.New(resp.Status)
	}
	_, err = io.Copy(io.Discard, resp.Body)
	return err
}
