//go:build linux

package main

import (
	"errors"
	"io"
	"net"
	"net/http"
)

const gibibyte = 1 << 30

// targets are the addresses of the servers behind the proxy. They run until the program ends.
type targets struct {
	echo     string // sends back what it gets
	download string // sends 1 GiB
	web      string // answers HTTP requests with 1 KiB
}

func startTargets() (t targets, err error) {
	start := func(serve func(net.Listener)) string {
		ln, listenErr := net.Listen("tcp", "127.0.0.1:0")
		if err = errors.Join(err, listenErr); listenErr != nil {
			return ""
		}
		go serve(ln)
		return ln.Addr().String()
	}
	chunk := make([]byte, 1<<20)
	t.echo = start(forEachConn(func(conn net.Conn) {
		// Without the wrappers, io.Copy would hold a pipe for each connection.
		_, _ = io.CopyBuffer(struct{ io.Writer }{conn}, struct{ io.Reader }{conn}, make([]byte, 2048))
	}))
	t.download = start(forEachConn(func(conn net.Conn) {
		for range gibibyte / len(chunk) {
			if _, err := conn.Write(chunk); err != nil {
				return
			}
		}
	}))
	t.web = start(func(ln net.Listener) {
		_ = http.Serve(ln, http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) { _, _ = w.Write(chunk[:1024]) }))
	})
	return t, err
}

func forEachConn(handle func(net.Conn)) func(net.Listener) {
	return func(ln net.Listener) {
		for {
			conn, err := ln.Accept()
			if err != nil {
				return
			}
			go func() {
				defer conn.Close()
				handle(conn)
			}()
		}
	}
}
