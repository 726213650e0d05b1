//go:build !linux

package egressproxy

// copy copies until src ends.
func (s *stream) copy() error { return s.copyBuffered() }
