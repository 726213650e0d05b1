// Package strictjson reads JSON objects without the leniency of encoding/json,
// which ignores case and unknown keys and lets a repeated key win. In a policy,
// each of those could drop a rule.
package strictjson

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/dialfence/dialfence/internal/errlist"
	"github.com/dialfence/dialfence/internal/text"
)

// A Field is a key of an object, with the function that reads its value.
type Field struct {
	Key    string
	Decode func(value []byte) error
}

// Fields reads an object whose keys are among those of fields. The error for
// any other key lists them in the order given.
func Fields(data []byte, fields []Field) error {
	var keys []string
	for _, field := range fields {
		keys = append(keys, field.Key)
	}
	return Object(data, func(key string, value []byte) error {
		i := slices.Index(keys, key)
		if i < 0 {
			return UnknownKey(keys)
		}
		return fields[i].Decode(value)
	})
}

// UnknownKey returns the error for a key that is not one of these.
func UnknownKey(keys []string) error {
	return fmt.Errorf("unknown key; the keys are %s", strings.Join(keys, ", "))
}

// Object calls member for each key of an object, and gathers the errors, each
// with its key. A repeated key is an error. null is an empty object.
func Object(data []byte, member func(key string, value []byte) error) error {
	dec := json.NewDecoder(bytes.NewReader(data))
	switch open, err := dec.Token(); {
	case err != nil:
		return err
	case open == nil:
		return nil
	case open != json.Delim('{'):
		return errors.New("expected keys with values")
	}
	var errs errlist.List
	seen := map[string]bool{}
	for dec.More() {
		token, err := dec.Token()
		if err != nil {
			return err
		}
		var value json.RawMessage
		if err := dec.Decode(&value); err != nil {
			return err
		}
		key, _ := token.(string)
		if seen[key] {
			err = errors.New("the key is repeated; merge the two")
		} else {
			err = member(key, value)
		}
		seen[key] = true
		if err != nil {
			errs.Add(fmt.Errorf("%s: %w", text.Quote(key), err))
		}
	}
	if _, err := dec.Token(); err != nil {
		return err
	}
	return errs.Err()
}
