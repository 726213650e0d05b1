//go:build linux

package main

import (
	"bufio"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/url"
	"time"
)

const (
	messageSize = 512
	operations  = 2000 // tunnels or requests in one round
)

// A workload measures one cost of a running proxy.
type workload struct {
	name, unit string
	measure    func(*process) (float64, error)
}

func workloads(t targets) []workload {
	return []workload{
		{"CPU to open, use and close a tunnel", "µs", func(p *process) (float64, error) {
			seconds, err := perOperation(p.cpuSeconds, operations, func() error { return useTunnel(p, t.echo) })
			return seconds * 1e6, err
		}},
		{"CPU for 1 GiB through a tunnel", "s", func(p *process) (float64, error) {
			return perOperation(p.cpuSeconds, 1, func() error { return download(p, t.download) })
		}},
		{"CPU for a forwarded request", "µs", func(p *process) (float64, error) {
			transport := &http.Transport{Proxy: http.ProxyURL(&url.URL{Scheme: "http", Host: p.address})}
			defer transport.CloseIdleConnections()
			client := &http.Client{Transport: transport, Timeout: time.Minute}
			seconds, err := perOperation(p.cpuSeconds, operations, func() error { return get(client, t.web) })
			return seconds * 1e6, err
		}},
		{"Memory for an idle tunnel", "KiB", func(p *process) (float64, error) { return perIdleTunnel(p, t.echo, p.residentKiB) }},
		{"Descriptors for an idle tunnel", "", func(p *process) (float64, error) { return perIdleTunnel(p, t.echo, p.descriptors) }},
	}
}

// perOperation returns by how much gauge grows for each of n operations, done one
// after another. A tenth as many come first, as a warm-up.
func perOperation(gauge func() (float64, error), n int, operation func() error) (float64, error) {
	if err := repeat(n/10, operation); err != nil {
		return 0, err
	}
	before, errBefore := gauge()
	err := repeat(n, operation)
	after, errAfter := gauge()
	return (after - before) / float64(n), errors.Join(errBefore, err, errAfter)
}

func repeat(n int, operation func() error) error {
	for range n {
		if err := operation(); err != nil {
			return err
		}
	}
	return nil
}

func perIdleTunnel(p *process, target string, gauge func() (float64, error)) (float64, error) {
	var open []*tunnel
	defer func() {
		for _, t := range open {
			t.Close()
		}
	}()
	return perOperation(gauge, operations, func() error {
		t, err := openTunnel(p, target)
		if err != nil {
			return err
		}
		open = append(open, t)
		return t.echo()
	})
}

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
	message := make([]byte, messageSize)
	if _, err := t.Write(message); err != nil {
		return err
	}
	_, err := io.ReadFull(t.reader, message)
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
	return repeat(gibibyte/len(chunk), func() error {
		_, err := io.ReadFull(t.reader, chunk)
		return err
	})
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
