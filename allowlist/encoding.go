package allowlist

import (
	"encoding/json"
)

// maxEagerSet is the size up to which Set rebuilds a List at once. That costs
// little, and gives the same value as Parse, also to reflect.DeepEqual.
const maxEagerSet = 64

// Set adds the entries of text, so that a *List is a flag.Value whose repeats
// accumulate. Copies of the List are not changed, and neither is l on an error.
// A comment in text of one line is an error.
//
// A long List is indexed when it is next used, so a run of calls takes time in
// proportion to the entries that it adds.
func (l *List) Set(text string) error {
	added, err := listSyntax.parseFlag(text)
	if err != nil || len(added) == 0 {
		return err
	}
	if all := l.asBatch().with(added); !l.IsZero() && maxEagerSet < all.len() && all.len() <= MaxEntries {
		l.set = &set{unindexed: all}
		return nil
	}
	union, err := Union(*l, newList(added)) // this also drops duplicates before it applies the limit
	if err == nil {
		*l = union
	}
	return err
}

// asBatch returns the entries of l without indexing them.
func (l List) asBatch() *batch[entry] {
	if l.set != nil && l.set.unindexed != nil {
		return l.set.unindexed
	}
	var empty *batch[entry]
	return empty.with(l.entries())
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
	return l.replace(listSyntax.parseText(string(text)))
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
	if string(data) == "null" {
		return nil
	}
	return l.replace(listSyntax.parseJSON(data))
}

// UnmarshalYAML is UnmarshalJSON for the YAML packages that do not go through JSON.
func (l *List) UnmarshalYAML(decode func(any) error) error {
	return l.replace(listSyntax.parseDocument(decode))
}

func (l *List) replace(entries []entry, err error) error {
	if err == nil {
		*l = newList(entries)
	}
	return err
}

// A batch is an immutable linked list of slices. It lets Set add items to a list
// without copying the earlier ones, so that n calls take time in proportion to n.
// A nil *batch is empty.
type batch[T any] struct {
	items   []T
	earlier *batch[T]
	total   int // the items of this batch and all earlier ones
}

func (b *batch[T]) len() int {
	if b == nil {
		return 0
	}
	return b.total
}

// with returns b followed by items.
func (b *batch[T]) with(items []T) *batch[T] {
	return &batch[T]{items, b, b.len() + len(items)}
}

// all returns a new slice of all the items, in no particular order.
func (b *batch[T]) all() []T {
	items := make([]T, 0, b.len())
	for ; b != nil; b = b.earlier {
		items = append(items, b.items...)
	}
	return items
}
