package v1alpha1

// The API server stores values that these types cannot hold, and one object that
// fails to decode would stop the watch for every tenant. So decoding never fails.

import (
	"encoding/json"
	"errors"
	"fmt"
)

// UnmarshalJSON reads what it can, and says in Undecodable what it cannot. The
// API server takes a number such as 530000.0000000001 for an integer.
func (s *Spec) UnmarshalJSON(data []byte) error {
	type plain Spec
	var decoded plain
	err := json.Unmarshal(data, &decoded)
	if mismatch, ok := errors.AsType[*json.UnmarshalTypeError](err); ok {
		decoded.Undecodable = fmt.Sprintf("spec.%s: must be of the type %s, not the %s; round it, if it is a number", mismatch.Field, mismatch.Type.Kind(), mismatch.Value)
	} else if err != nil {
		decoded.Undecodable = "spec: " + err.Error()
	}
	*s = Spec(decoded)
	return nil
}

// UnmarshalJSON reads a status that cannot be decoded as an empty one. The API
// server accepts times that metav1.Time refuses, such as 2027-01-01t00:00:00z.
func (s *Status) UnmarshalJSON(data []byte) error {
	type plain Status
	var decoded plain
	if json.Unmarshal(data, &decoded) != nil {
		decoded = plain{}
	}
	*s = Status(decoded)
	return nil
}
