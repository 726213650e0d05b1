package ocudu

import (
	"encoding/json"
	"strings"
	"time"
)

// TimeLayout is how the gNB writes its UTC clock. It has no zone, so it is not RFC 3339.
const TimeLayout = "2006-01-02T15:04:05.000"

// A Kind is what a reply says about the request.
type Kind int

// The kinds of reply. All but the first two are errors from a gNB, which queued nothing.
const (
	NotGNB         Kind = iota // not a gNB's reply
	Accepted                   // queued until its epoch
	UnknownCommand             // an older gNB, or one without an NTN cell
	EpochInPast                // by the gNB's clock
	CellRefused                // an unknown cell or a full queue, which give the same error
	Malformed                  // any other error
)

// A Reply is the answer to an update.
type Reply struct {
	Kind  Kind
	Clock time.Time // the gNB's clock; zero if it could not be read
	Error string    // remote text: for the admin's log only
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
		reply.Kind = Accepted
		return reply
	}

	// Many web frameworks answer with an error and a timestamp, so an error that
	// does not name our command must have the gNB's exact shape.
	var ok bool
	reply.Error, ok = text("error")
	delete(members, "cmd")
	if !ok || cmd != Command && (reply.Clock.IsZero() || len(members) != 2) {
		return Reply{}
	}
	switch {
	case strings.Contains(reply.Error, "Unknown command type"):
		reply.Kind = UnknownCommand
	case strings.Contains(reply.Error, "value is in past"):
		reply.Kind = EpochInPast
	case strings.Contains(reply.Error, "procedure failed for"):
		reply.Kind = CellRefused
	default:
		reply.Kind = Malformed
	}
	return reply
}
