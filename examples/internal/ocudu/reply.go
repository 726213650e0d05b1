package ocudu

import (
	"encoding/json"
	"strings"
	"time"
)

// TimeLayout is how the gNB writes its UTC clock. It has no zone, so it is not RFC 3339.
const TimeLayout = "2006-01-02T15:04:05.000"

// A Verdict is what a reply says about the request.
type Verdict int

// The verdicts. All but the first two are refusals by a gNB, which queued nothing.
const (
	Foreign        Verdict = iota // not a gNB's reply
	Accepted                      // queued until its epoch
	UnknownCommand                // an older gNB, or one without an NTN cell
	EpochInPast                   // by the gNB's clock
	CellRefused                   // an unknown cell or a full queue, which read the same
	Malformed                     // any other refusal
)

// A Reply is the answer to an update.
type Reply struct {
	Verdict Verdict
	Clock   time.Time // the gNB's clock; zero if it could not be read
	Error   string    // remote text: for the admin's log only
}

// ReadReply classifies the answer to an update.
func ReadReply(data []byte) Reply {
	// A map, because a struct would also match keys in another case.
	var members map[string]json.RawMessage
	if json.Unmarshal(data, &members) != nil {
		return Reply{}
	}
	text := func(key string) (string, bool) {
		var s *string
		if json.Unmarshal(members[key], &s) != nil || s == nil {
			return "", false
		}
		return *s, true
	}

	// A server that echoes the request names our command too.
	if _, echo := members["cells"]; echo {
		return Reply{}
	}
	timestamp, _ := text("timestamp")
	var reply Reply
	if clock, err := time.Parse(TimeLayout, timestamp); err == nil {
		reply.Clock = clock
	}
	cmd, _ := text("cmd")
	if _, failed := members["error"]; !failed && cmd == Command {
		reply.Verdict = Accepted
		return reply
	}

	// Many web frameworks answer with an error and a timestamp, so a refusal that
	// does not name our command must have the gNB's exact shape.
	var ok bool
	reply.Error, ok = text("error")
	delete(members, "cmd")
	if !ok || cmd != Command && (reply.Clock.IsZero() || len(members) != 2) {
		return Reply{}
	}
	switch {
	case strings.Contains(reply.Error, "Unknown command type"):
		reply.Verdict = UnknownCommand
	case strings.Contains(reply.Error, "value is in past"):
		reply.Verdict = EpochInPast
	case strings.Contains(reply.Error, "procedure failed for"):
		reply.Verdict = CellRefused
	default:
		reply.Verdict = Malformed
	}
	return reply
}
