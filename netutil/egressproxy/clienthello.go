package egressproxy

import "errors"

// The numbers of TLS (RFC 8446).
const (
	recordChangeCipherSpec = 20
	recordHandshake        = 22
	recordApplicationData  = 23
	recordHeartbeat        = 24
	recordHeaderSize       = 5

	extensionServerName = 0
	extensionEarlyData  = 42

	typeClientHello   = 1
	messageHeaderSize = 4
	minHelloSize      = 38 // the version, the random, and three empty vectors
	maxHelloSize      = 64 << 10
)

var errBadHello = errors.New("the tunnel's TLS ClientHello is malformed or over 64 KiB, so its server name cannot be checked")

// A helloScanner finds the server names in what a client sends through a tunnel.
//
// It follows the TLS records however they are split, until the first thing that
// is neither a ClientHello nor a record that a server would skip before one. That
// covers the second hello after a HelloRetryRequest. It never waits for bytes that
// another protocol might not send: a server cannot act on half of a hello, so only
// the bytes that complete one must be stopped.
type helloScanner struct {
	check func(serverName string) error
	done  bool // nothing more is scanned

	header    []byte // of the record being read
	remaining int    // of that record's payload
	message   []byte // the handshake message so far
	sawHello  bool
	earlyData bool   // application data may come before a second hello
	held      []byte // the bytes that scan has not yet returned
}

// scan takes the client's next bytes, and returns all that it does not hold back.
// They must not be sent on if there is an error.
func (s *helloScanner) scan(p []byte) ([]byte, error) {
	err := s.readRecords(p)
	// Once it is plainly a hello, hold it back, so that a refused name does not reach the target.
	hold := !s.sawHello && len(s.message) > messageHeaderSize && s.message[1] == 0 && s.message[messageHeaderSize] == 3
	if hold && len(s.held) > 2*maxHelloSize {
		err = errBadHello
	}
	s.done = s.done || err != nil
	if hold && !s.done {
		s.held = append(s.held, p...)
		return nil, nil
	}
	if s.held != nil {
		p, s.held = append(s.held, p...), nil
	}
	return p, err
}

func (s *helloScanner) readRecords(p []byte) error {
	for len(p) > 0 && !s.done {
		if s.remaining == 0 {
			if len(s.header) == recordHeaderSize {
				s.header = s.header[:0]
			}
			s.header, p = append(s.header, p[0]), p[1:]
			kind := s.header[0]
			s.done = kind < recordChangeCipherSpec || kind > recordHeartbeat || kind == recordApplicationData && s.sawHello && !s.earlyData
			if s.done && s.held != nil {
				return errBadHello
			}
			if len(s.header) == recordHeaderSize {
				s.remaining = number(s.header[3:])
			}
			continue
		}
		n := min(s.remaining, len(p))
		if s.header[0] == recordHandshake {
			s.message = append(s.message, p[:n]...)
			if err := s.readMessages(); err != nil {
				return err
			}
		}
		s.remaining, p = s.remaining-n, p[n:]
	}
	return nil
}

// readMessages checks each complete ClientHello in s.message.
func (s *helloScanner) readMessages() error {
	for len(s.message) >= messageHeaderSize {
		size := number(s.message[1:messageHeaderSize])
		body := s.message[messageHeaderSize:]
		switch {
		case s.message[0] != typeClientHello || size < minHelloSize:
			s.done = true
			return nil
		case len(body) > maxHelloSize:
			return errBadHello
		case len(body) < size:
			return nil
		}
		if err := s.checkHello(body[:size]); err != nil {
			return err
		}
		s.message, s.sawHello = append([]byte(nil), body[size:]...), true
	}
	return nil
}

// checkHello checks every name in a hello, since servers differ in which of several they take.
func (s *helloScanner) checkHello(hello []byte) error {
	var malformed bool
	// take removes a vector from the start of *from. Its length has lengthSize bytes.
	take := func(from *[]byte, skip, lengthSize int) []byte {
		start := skip + lengthSize
		if len(*from) < start || len(*from) < start+number((*from)[skip:start]) {
			malformed, *from = true, nil
			return nil
		}
		end := start + number((*from)[skip:start])
		vector := (*from)[start:end]
		*from = (*from)[end:]
		return vector
	}
	take(&hello, 2+32, 1) // after the version and the random, the session ID
	take(&hello, 0, 2)    // cipher suites
	take(&hello, 0, 1)    // compression methods
	var extensions []byte
	if len(hello) > 0 {
		extensions = take(&hello, 0, 2)
	}
	for len(extensions) > 0 {
		kind := number(extensions[:min(2, len(extensions))])
		data := take(&extensions, 2, 2)
		s.earlyData = s.earlyData || kind == extensionEarlyData
		if kind != extensionServerName {
			continue
		}
		for names := take(&data, 0, 2); len(names) > 0; {
			name := take(&names, 1, 2) // after the name's type
			if len(name) == 0 {
				continue
			}
			if err := s.check(string(name)); err != nil {
				return err
			}
		}
	}
	if malformed {
		return errBadHello
	}
	return nil
}

// number reads a big-endian integer.
func number(b []byte) (n int) {
	for _, digit := range b {
		n = n<<8 | int(digit)
	}
	return n
}
