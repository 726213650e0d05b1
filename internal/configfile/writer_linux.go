package configfile

import (
	"bytes"
	"encoding/binary"
	"errors"
	"os"
	"path/filepath"

	"golang.org/x/sys/unix"
)

// lockOutWriters takes a read lease, which the kernel refuses while any process
// has the file open for writing, and which makes writers wait until file is
// closed. Only the file's owner may ask; for others, known is false.
func lockOutWriters(file *os.File) (hasWriter, known bool) {
	var fs unix.Statfs_t
	if unix.Fstatfs(int(file.Fd()), &fs) != nil {
		return false, false
	}
	switch uint32(fs.Type) {
	case unix.NFS_SUPER_MAGIC, unix.CIFS_SUPER_MAGIC, unix.SMB2_SUPER_MAGIC:
		return false, false // these also refuse a lease that their server has not granted
	}
	_, err := unix.FcntlInt(file.Fd(), unix.F_SETLEASE, unix.F_RDLCK)
	hasWriter = errors.Is(err, unix.EAGAIN)
	return hasWriter, hasWriter || err == nil
}

// A writerWatch finds the writers of a file that belongs to another user. With
// inotify it sees a write that no close has followed. It watches the file, which
// may be a mount of its own, and the folder, where the file may be created anew.
type writerWatch struct {
	path    string
	inotify int          // negative if there is none to be had
	writing map[int]bool // by watch descriptor
}

func newWriterWatch(path string) *writerWatch {
	inotify, _ := unix.InotifyInit1(unix.IN_NONBLOCK | unix.IN_CLOEXEC)
	w := &writerWatch{path: path, inotify: inotify, writing: map[int]bool{}}
	w.sawWriter() // starts the watches
	return w
}

func (w *writerWatch) sawWriter() bool {
	const events = unix.IN_MODIFY | unix.IN_CLOSE_WRITE | unix.IN_MOVED_TO | unix.IN_DELETE
	// The path may lead to another file by now. A failure gives -1, which no write has.
	file, _ := unix.InotifyAddWatch(w.inotify, w.path, events)
	folder, _ := unix.InotifyAddWatch(w.inotify, filepath.Dir(w.path), events)

	buf := make([]byte, 4096)
	for {
		n, _ := unix.Read(w.inotify, buf)
		if n <= 0 {
			w.writing = map[int]bool{file: w.writing[file], folder: w.writing[folder]}
			return w.writing[file] || w.writing[folder]
		}
		for rest := buf[:n]; len(rest) > 0; {
			var event unix.InotifyEvent
			size, _ := binary.Decode(rest, binary.NativeEndian, &event) // the kernel returns whole events
			name := bytes.TrimRight(rest[size:][:event.Len], "\x00")
			if len(name) == 0 || string(name) == filepath.Base(w.path) {
				w.writing[int(event.Wd)] = event.Mask&unix.IN_MODIFY != 0
			}
			rest = rest[size+int(event.Len):]
		}
	}
}

func (w *writerWatch) close() { unix.Close(w.inotify) }
