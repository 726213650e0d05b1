package admission

import (
	"bytes"
	"cmp"
	"embed"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"sync"

	kjson "sigs.k8s.io/json"

	"github.com/dialfence/dialfence/internal/text"
	"github.com/dialfence/dialfence/manifest"
)

// ParseFields reads a file of fields in YAML or JSON, such as `dialfence audit
// -o fields` writes. The keys of an entry are the JSON names of [Field]. Its kind
// and its path may be lists, which stand for a Field with each.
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

// maxFields keeps two long lists in one entry from filling the memory.
const maxFields = 100_000

// profileFiles has a fields file for each API group that has a profile.
//
//go:embed profiles/*.yaml
var profileFiles embed.FS

// profiles has, by group, a function that parses its file on first use.
var profiles = func() map[string]func() []Field {
	byGroup := map[string]func() []Field{}
	files, _ := profileFiles.ReadDir("profiles") // it is embedded
	for _, file := range files {
		byGroup[strings.TrimSuffix(file.Name(), ".yaml")] = sync.OnceValue(func() []Field {
			data, _ := profileFiles.ReadFile("profiles/" + file.Name())
			fields, err := ParseFields(data)
			if err != nil {
				panic(fmt.Sprintf("the built-in profile %s: %v", file.Name(), err))
			}
			return fields
		})
	}
	return byGroup
}()

// profileOf returns the entries of the built-in profile for a kind, if there are any.
func profileOf(group, kind string) []Field {
	if profiles[group] == nil {
		return nil
	}
	return fieldsOf(profiles[group](), group, kind)
}

// fieldsOf returns those of all that choose a kind.
func fieldsOf(all []Field, group, kind string) (chosen []Field) {
	for i := range all {
		if all[i].chooses(group, kind) {
			chosen = append(chosen, all[i])
		}
	}
	return chosen
}

// parseDocument decodes each entry by itself, so that an error has the entry's line.
func parseDocument(document manifest.Object) ([]Field, error) {
	var file struct {
		Fields []map[string]json.RawMessage `json:"fields"`
	}
	if err := document.DecodeStrict(&file); err != nil {
		return nil, err
	}
	var fields []Field
	for i, entry := range file.Fields {
		f := Field{Source: fmt.Sprint("line ", document.Line(fmt.Sprintf("fields[%d]", i)))}
		kinds, paths, err := decodeEntry(entry, &f)
		if err != nil {
			return nil, fmt.Errorf("%s: %w", f.label(), err)
		}
		if len(fields)+len(kinds)*len(paths) > maxFields {
			return nil, fmt.Errorf("%s: the file has over %d fields, counting each kind with each path", f.label(), maxFields)
		}
		for _, f.Kind = range kinds {
			for _, f.Path = range paths {
				if _, err := f.validate(); err != nil {
					return nil, fmt.Errorf("%s: %w", f.label(), err)
				}
				fields = append(fields, f)
			}
		}
	}
	return fields, nil
}

// decodeEntry sets f to the entry's first Field.
func decodeEntry(entry map[string]json.RawMessage, f *Field) (kinds, paths []string, err error) {
	kinds, paths = keepFirst(entry, "kind"), keepFirst(entry, "path")
	if port := bytes.Trim(entry["port"], `"`); json.Valid(port) {
		entry["port"] = port // a number may be in quotes
	}
	data, _ := json.Marshal(entry) // it came from JSON
	unknown, err := kjson.UnmarshalStrict(data, f, kjson.DisallowUnknownFields)
	if typeErr, ok := errors.AsType[*json.UnmarshalTypeError](err); ok {
		return nil, nil, fmt.Errorf("%s: expected %s, but found %s", typeErr.Field, typeErr.Type, typeErr.Value)
	}
	return append([]string{f.Kind}, kinds...), append([]string{f.Path}, paths...), cmp.Or(err, errors.Join(unknown...), checkNoEmptyKey(entry))
}

// keepFirst replaces a list of strings under key with its first item, and returns the others.
func keepFirst(entry map[string]json.RawMessage, key string) (others []string) {
	var list []string
	if json.Unmarshal(entry[key], &list) != nil || len(list) == 0 {
		return nil
	}
	entry[key], _ = json.Marshal(list[0]) // a string
	return list[1:]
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
