package gnbsim

import (
	"encoding/json"
	"fmt"
	"math"
	"regexp"
	"strconv"
	"strings"
	"time"

	"github.com/dialfence/dialfence/examples/internal/ocudu"
)

// The functions here return the error text that the real server would reply with, or "" for none.

type update struct {
	cell  ocudu.Cell
	epoch time.Time
}

// An object is a JSON object. Any other value reads as an object without members.
type object map[string]json.RawMessage

func asObject(raw json.RawMessage) object {
	var o object
	if json.Unmarshal(raw, &o) != nil {
		return nil
	}
	return o
}

func asString(raw json.RawMessage) (s string, ok bool) {
	ok = len(raw) > 0 && raw[0] == '"' && json.Unmarshal(raw, &s) == nil
	return s, ok
}

func isNumber(raw json.RawMessage) bool {
	_, err := strconv.ParseFloat(string(raw), 64)
	return err == nil
}

// fieldError returns the error text for a member that is missing, or else has the wrong type.
func (o object) fieldError(key, want string) string {
	if o[key] == nil {
		return key + ": mandatory field missing"
	}
	return key + ": Field must be " + want
}

// parseRequest returns no update if any cell has an error.
func parseRequest(request []byte, now time.Time) (cmd string, updates []update, errorText string) {
	var raw json.RawMessage
	if err := json.Unmarshal(request, &raw); err != nil {
		return "", nil, "[json.exception.parse_error.101] parse error: " + err.Error()
	}
	top := asObject(raw)
	cmd, isString := asString(top["cmd"])
	var cells []json.RawMessage
	switch {
	case top["cmd"] == nil:
		return "", nil, "'cmd' object is missing and it is mandatory"
	case !isString:
		return "", nil, "'cmd' object value type should be a string"
	case cmd != ocudu.Command:
		return cmd, nil, "Unknown command type: " + cmd
	case top["cells"] == nil:
		return cmd, nil, "'cells' field is required"
	case json.Unmarshal(top["cells"], &cells) != nil || cells == nil:
		return cmd, nil, "'cells' must be an array"
	case len(cells) == 0:
		return cmd, nil, "'cells' array is empty"
	}
	for _, raw := range cells {
		o := asObject(raw)
		var u update
		if u.cell, errorText = parseIdentity(o); errorText != "" {
			return cmd, nil, errorText
		}
		if u.epoch, errorText = parseConfig(o, now); errorText != "" {
			return cmd, nil, fmt.Sprintf("Failed to parse config for cell NCI=%d: %s", u.cell.NCI, errorText)
		}
		updates = append(updates, u)
	}
	return cmd, updates, ""
}

func parseIdentity(o object) (cell ocudu.Cell, errorText string) {
	var ok bool
	if cell.PLMN, ok = asString(o["plmn"]); !ok {
		return cell, "Failed to parse cell identity: " + o.fieldError("plmn", "a string")
	}
	if cell.Validate() != nil {
		return cell, "Failed to parse cell identity: Invalid PLMN identity value"
	}
	nci, err := strconv.ParseUint(string(o["nci"]), 10, 64)
	if err != nil {
		return cell, "Failed to parse cell NCI: " + o.fieldError("nci", "an unsigned integer")
	}
	if nci > ocudu.MaxNCI {
		return cell, "Failed to parse cell NCI: Invalid NR cell identity value"
	}
	cell.NCI = int64(nci)
	return cell, ""
}

func parseConfig(o object, now time.Time) (epoch time.Time, errorText string) {
	const validity = "ntn_ul_sync_validity_duration"
	for _, key := range []string{"epoch_timestamp", validity, "ephemeris_info"} {
		if o[key] == nil {
			return epoch, "'" + key + "' is required when no common config is provided"
		}
	}
	if epoch, errorText = parseEpoch(o); errorText != "" {
		return epoch, errorText
	}
	if epoch.Before(now) {
		return epoch, "'epoch_timestamp' value is in past"
	}
	switch seconds, err := strconv.ParseInt(string(o[validity]), 10, 64); {
	case err != nil:
		return epoch, o.fieldError(validity, "an integer")
	case seconds < 0:
		return epoch, validity + " must be non-negative"
	}
	return epoch, checkEphemeris(asObject(o["ephemeris_info"]))
}

// The real server reads a time's first 19 characters and up to three after a
// dot. It ignores a zone, and pads the fraction before it drops a letter: ".5Z" is 5 ms.
var timeText = regexp.MustCompile(`^(.{19})(?:\.([0-9].{0,2}))?`)

func parseEpoch(o object) (epoch time.Time, errorText string) {
	const key = "epoch_timestamp"
	if isNumber(o[key]) {
		ms, err := strconv.ParseUint(string(o[key]), 10, 64)
		if err != nil {
			return epoch, o.fieldError(key, "an unsigned integer")
		}
		return time.UnixMilli(int64(min(ms, math.MaxInt64))), ""
	}
	s, ok := asString(o[key])
	if !ok {
		return epoch, "'" + key + "' must be either a number (milliseconds) or a string (YYYY-MM-DDTHH:MM:SS[.mmm])"
	}
	if parts := timeText.FindStringSubmatch(s); parts != nil {
		if t, err := time.Parse("2006-01-02T15:04:05", parts[1]); err == nil {
			var ms time.Duration
			for _, c := range (parts[2] + "000")[:3] {
				if c < '0' || c > '9' {
					break
				}
				ms = 10*ms + time.Duration(c-'0')
			}
			return t.Add(ms * time.Millisecond), ""
		}
	}
	return epoch, "Failed to parse '" + key + "': Invalid datetime format (expected YYYY-MM-DDTHH:MM:SS[.mmm])"
}

func checkEphemeris(info object) (errorText string) {
	for _, form := range []struct{ name, keys string }{
		{"ecef", "position_x position_y position_z velocity_vx velocity_vy velocity_vz"},
		{"orbital", "semi_major_axis eccentricity periapsis longitude inclination mean_anomaly"},
	} {
		if info[form.name] == nil {
			continue
		}
		o := asObject(info[form.name])
		for key := range strings.FieldsSeq(form.keys) {
			if !isNumber(o[key]) {
				return form.name + "." + o.fieldError(key, "a number")
			}
		}
		return ""
	}
	return "Invalid ephemeris_info value"
}
