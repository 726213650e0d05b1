package learn

import (
	"encoding/json"
	"errors"
	"net"
	"net/netip"
	"regexp"
	"strconv"
	"strings"

	"github.com/dialfence/dialfence/internal/text"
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

// ReadLog reads a decision log. It returns nil if no line is a decision.
// An indented line is never one, so a line of a log inside an object stays text.
func ReadLog(data []byte, fileName string) (*Log, error) {
	var log Log
	isLog, hasObjects := false, false
	number := 0
	for line := range strings.Lines(text.Decode(string(data))) {
		number++
		hasObjects = hasObjects || objectStart.MatchString(line)
		start := strings.IndexByte(line, '{')
		if start < 0 || !strings.Contains(line, `"decision"`) || !logPrefix.MatchString(line[:start]) {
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
		err := json.Unmarshal([]byte(line[start:]), &record)
		if err != nil && strings.Contains(line, `"port"`) {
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
		use := Use{Scope: d.Scope, Target: net.JoinHostPort(host, strconv.Itoa(int(d.Port))), Addr: d.Addr, Where: fileName + ", line " + strconv.Itoa(number)}
		if d.Allowed {
			use.PermittedBy = d.Entry
		}
		log.Uses = append(log.Uses, use)
	}
	switch {
	case !isLog:
		return nil, nil
	case hasObjects:
		return nil, errors.New("it has both objects and lines of a decision log; put them in separate files")
	}
	return &log, nil
}
