package learn

import (
	"bufio"
	"bytes"
	"encoding/json"
	"errors"
	"io"
	"net"
	"net/netip"
	"regexp"
	"strconv"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"

	"github.com/dialfence/dialfence/internal/configfile"
	"github.com/dialfence/dialfence/netutil"
)

var (
	// logPrefix matches what kubectl logs --prefix --timestamps, a container runtime or zap's console format puts before the JSON.
	logPrefix = regexp.MustCompile(`^(\[[^\]]*\] )?(\d{4}-\S+ )?(std(out|err) F )?(\d[^\t]*\t([^\t]*\t)+)?$`)
	// objectStart matches a line that only a manifest has.
	objectStart = regexp.MustCompile(`^(- )?(apiVersion|kind): `)
)

// A Log is what a decision log holds.
type Log struct {
	Uses   []Use
	Broken []int // the lines that start as a decision, and cannot be read
}

// ReadLog reads a decision log of any length. It returns nil if no line is a decision.
// An indented line is never one, so a line of a log inside an object stays text.
func ReadLog(r io.Reader, fileName string) (*Log, error) {
	var log Log
	isLog, hasObjects := false, false
	indexes := map[Use]int{} // into log.Uses, by a Use without its Where
	lines := bufio.NewScanner(transform.NewReader(r, unicode.BOMOverride(transform.Nop)))
	lines.Buffer(nil, configfile.MaxBytes) // a manifest in JSON may be one line
	for number := 1; lines.Scan(); number++ {
		line := lines.Bytes()
		hasObjects = hasObjects || objectStart.Match(line)
		start := bytes.IndexByte(line, '{')
		if start < 0 || !bytes.Contains(line, []byte(`"decision"`)) || !logPrefix.Match(line[:start]) {
			continue
		}
		var record struct {
			APIVersion string `json:"apiVersion"`
			Decision   *struct {
				Host, Scope, Reason, Entry string
				Allowed                    bool
				Addr                       netip.Addr
				Port                       uint16
			}
		}
		err := json.Unmarshal(line[start:], &record)
		if err != nil && bytes.Contains(line, []byte(`"port"`)) {
			log.Broken = append(log.Broken, number)
		}
		if err != nil || record.Decision == nil || record.APIVersion != "" {
			continue
		}
		isLog = true
		d := record.Decision
		host := d.Host
		if host == "" && d.Addr.IsValid() {
			host = d.Addr.String()
		}
		// No entry can permit a malformed target, or a proxy's own listener.
		if host == "" || d.Reason == netutil.ReasonRestricted.String() || d.Reason == netutil.ReasonInvalid.String() && d.Port != 0 {
			continue
		}
		use := Use{Scope: d.Scope, Target: net.JoinHostPort(host, strconv.Itoa(int(d.Port))), Addr: d.Addr}
		if d.Allowed {
			use.PermittedBy = d.Entry
		}
		if i, seen := indexes[use]; seen {
			log.Uses[i].Repeats++
			continue
		}
		indexes[use] = len(log.Uses)
		use.Where = fileName + ", line " + strconv.Itoa(number)
		log.Uses = append(log.Uses, use)
	}
	switch err := lines.Err(); {
	case errors.Is(err, bufio.ErrTooLong):
		return nil, configfile.ErrTooLarge
	case err != nil:
		return nil, err
	case !isLog:
		return nil, nil
	case hasObjects:
		return nil, errors.New("it has both objects and lines of a decision log; put them in separate files")
	}
	return &log, nil
}
