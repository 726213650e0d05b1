//go:build !linux

package configfile

import "os"

// Only Linux tells whether a file is open for writing.

func lockOutWriters(*os.File) (hasWriter, known bool) { return false, false }

type writerWatch struct{}

func newWriterWatch(string) *writerWatch { return nil }
func (*writerWatch) sawWriter() bool     { return false }
func (*writerWatch) close()              {}
