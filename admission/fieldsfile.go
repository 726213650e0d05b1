package admission

import (
	"bytes"
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	kjson "sigs.k8s.io/json"

	"github.com/dialfence/dialfence/internal/text"
	"github.com/dialfence/dialfence/manifest"
)

// ParseFields reads a file of fields in YAML or JSON, such as `dialfence audit
// -o fields` writes. The keys of an entry are the JSON names of [Field].
//
//	fields:
//	- {kind: Provider, path: spec.address, form: url, unless: {spec.type: googlepubsub}}
//	- {kind: Provider, path: spec.secretRef, forbidden: true}
//
// An unknown key, a key without a value and a file without entries are errors.
func ParseFields(data []byte) ([]Field, error) {
	documents, err := manifest.Read(bytes.NewReader(data))
	if err != nil {
		return nil, err
	}
	var fields []Field
	for _, document := range documents {
		more, err := parseDocument(document)
		if err != nil {
			return nil, err
		}
		fields = append(fields, more...)
	}
	if len(fields) == 0 {
		return nil, errors.New("it lists no field; under `fields:`, add an entry such as `- path: spec.url`")
	}
	return fields, nil
}

// parseDocument decodes each entry by itself, so that an error has the entry's line.
func parseDocument(document manifest.Object) ([]Field, error) {
	var file struct {
		Fields []map[string]json.RawMessage `json:"fields"`
	}
	if err := document.DecodeStrict(&file); err != nil {
		return nil, err
	}
	fields := make([]Field, len(file.Fields))
	for i, entry := range file.Fields {
		f := &fields[i]
		f.Source = fmt.Sprint("line ", document.Line(fmt.Sprintf("fields[%d]", i)))
		if err := decodeEntry(entry, f); err != nil {
			return nil, fmt.Errorf("%s: %w", f.label(), err)
		}
	}
	return fields, nil
}

func decodeEntry(entry map[string]json.RawMessage, f *Field) error {
	if port := bytes.Trim(entry["port"], `"`); json.Valid(port) {
		entry["port"] = port // a number may be in quotes
	}
	data, _ := json.Marshal(entry) // it came from JSON
	unknown, err := kjson.UnmarshalStrict(data, f, kjson.DisallowUnknownFields)
	if typeErr, ok := errors.AsType[*json.UnmarshalTypeError](err); ok {
		return fmt.Errorf("%s: expected %s, but found %s", typeErr.Field, typeErr.Type, typeErr.Value)
	}
	if err = cmp.Or(err, errors.Join(unknown...), checkNoEmptyKey(entry)); err != nil {
		return err
	}
	_, err = f.validate()
	return err
}

// checkNoEmptyKey reports a key such as "prefixes:" with nothing after it, which
// would otherwise restrict nothing.
func checkNoEmptyKey(entry map[string]json.RawMessage) error {
	for _, key := range slices.Sorted(maps.Keys(entry)) {
		if slices.Contains([]string{"null", "[]", "{}"}, string(entry[key])) {
			return fmt.Errorf("%s has no value; give it one, or remove the key", key)
		}
	}
	return nil
}

// Values are values of a field, as text. A missing field has the value "".
type Values []string

// UnmarshalJSON reads one string, number or boolean, or a list of them.
func (v *Values) UnmarshalJSON(data []byte) error {
	items := []json.RawMessage{data}
	if bytes.HasPrefix(data, []byte("[")) {
		items = nil
		if err := json.Unmarshal(data, &items); err != nil {
			return err
		}
	}
	values := make(Values, len(items))
	for i, item := range items {
		switch item[0] {
		case '"':
			if err := json.Unmarshal(item, &values[i]); err != nil {
				return err
			}
		case '{', '[', 'n':
			return errors.New(`when and unless take a path with a value or a list of values, as in {spec.type: [slack, ""]}`)
		default:
			values[i] = string(item)
		}
	}
	*v = values
	return nil
}

func (v Values) describe() string {
	quoted := make([]string, len(v))
	for i, value := range v {
		quoted[i] = text.Quote(value)
	}
	return strings.Join(quoted, " or ")
}
