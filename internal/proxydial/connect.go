package proxydial

import (
	"bytes"
	"errors"
	"io"
	"net"
	"net/http"
	"regexp"
	"strconv"
)

// maxResponseBytes limits a proxy's response to CONNECT, with any 1xx responses before it.
const maxResponseBytes = 64 << 10

var statusLine = regexp.MustCompile(`^HTTP/\d\.\d +(\d{3})\s`)

// httpConnect sends CONNECT and reads the response. It looks only at the status,
// since a client must ignore Content-Length and Transfer-Encoding on a successful
// response (RFC 9110, section 9.3.6), which http.ReadResponse does not.
func (s *Server) httpConnect(conn net.Conn, address string, header http.Header) error {
	if _, err := conn.Write(s.connectRequest(address, header)); err != nil {
		return err
	}
	response := &io.LimitedReader{R: conn, N: maxResponseBytes}
	for {
		status, err := readStatus(response)
		switch {
		case err != nil && response.N == 0:
			return errors.New("the answer's header is longer than 64 KiB")
		case err != nil:
			return err
		case status/100 == 2:
			return nil
		case status/100 != 1 || status == http.StatusSwitchingProtocols:
			return StatusError(status)
		}
	}
}

func (s *Server) connectRequest(address string, extra http.Header) []byte {
	header := make(http.Header, len(extra)+1)
	for name, values := range extra {
		header[http.CanonicalHeaderKey(name)] = values
	}
	if auth := s.Authorization(); auth != "" {
		header.Set("Proxy-Authorization", auth)
	}
	request := bytes.NewBufferString("CONNECT " + address + " HTTP/1.1\r\nHost: " + address + "\r\n")
	// WriteSubset drops malformed names and replaces line ends in values. A Buffer cannot fail.
	_ = header.WriteSubset(request, map[string]bool{"Host": true, "Content-Length": true, "Transfer-Encoding": true})
	request.WriteString("\r\n")
	return request.Bytes()
}

// readStatus reads one response header and returns its status. It reads byte by
// byte, because what follows belongs to the target, which may speak first.
func readStatus(r io.Reader) (int, error) {
	var header []byte
	var b [1]byte
	for !bytes.HasSuffix(header, []byte("\n\r\n")) && !bytes.HasSuffix(header, []byte("\n\n")) {
		if _, err := io.ReadFull(r, b[:]); err != nil {
			return 0, err
		}
		header = append(header, b[0])
	}
	match := statusLine.FindSubmatch(header)
	if match == nil {
		return 0, errors.New("the answer is not HTTP")
	}
	return strconv.Atoi(string(match[1]))
}
