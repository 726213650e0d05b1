package allowlist

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
)

// Set adds the entries of text, so that a *List is a flag.Value whose repeats
// accumulate. Copies of the List are not changed, and neither is l on an error.
func (l *List) Set(text string) error {
	more, err := Parse(text)
	if err != nil {
		return err
	}
	return l.replace(Union(*l, more))
}

// Type names the flag's type in the usage text of pflag.
func (l *List) Type() string { return "list" }

// IsZero reports whether the List is empty, for the omitzero option of encoding/json.
func (l List) IsZero() bool { return l.set == nil }

// MarshalText returns the same text as String.
func (l List) MarshalText() ([]byte, error) { return []byte(l.String()), nil }

// UnmarshalText replaces l with the list in text. An error leaves l as it was.
func (l *List) UnmarshalText(text []byte) error {
	if len(text) > MaxBytes {
		return errTooLong
	}
	return l.replace(Parse(string(text)))
}

// MarshalJSON returns an array with one string for each entry.
func (l List) MarshalJSON() ([]byte, error) {
	items := make([]string, 0, l.Len())
	for e := range l.All() {
		items = append(items, e.String())
	}
	return json.Marshal(items)
}

// UnmarshalJSON replaces l with the list in a string or in an array of strings.
// An error leaves l as it was, and so does null.
func (l *List) UnmarshalJSON(data []byte) error {
	if len(data) > 2*MaxBytes { // quotes and escapes take room too
		return errTooLong
	}
	if bytes.HasPrefix(data, []byte("[")) && bytes.Count(data, []byte(",")) >= MaxEntries {
		return errTooMany // before an array of that size is made
	}
	if string(data) == "null" {
		return nil
	}
	return l.unmarshal(func(v any) error { return json.Unmarshal(data, v) })
}

// UnmarshalYAML is UnmarshalJSON for the YAML packages that do not go through JSON.
func (l *List) UnmarshalYAML(decode func(any) error) error { return l.unmarshal(decode) }

var errShape = errors.New("allowlist: a list is a string or an array of strings; in YAML, quote an entry that starts with * or [ or that has a colon and a space")

func (l *List) unmarshal(decode func(any) error) error {
	var items []string
	if decode(&items) == nil {
		return l.replace(parse(items, func(item, line int) string {
			if line == 1 {
				return fmt.Sprintf("item %d", item+1)
			}
			return fmt.Sprintf("item %d, line %d", item+1, line)
		}))
	}
	var text string
	if decode(&text) != nil {
		return errShape
	}
	return l.replace(Parse(text))
}

func (l *List) replace(with List, err error) error {
	if err == nil {
		*l = with
	}
	return err
}
