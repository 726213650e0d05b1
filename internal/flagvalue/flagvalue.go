// Package flagvalue helps to define flags whose help shows the program's preset.
package flagvalue

import "strings"

// Funcs is a flag.Value made of two functions. Unlike flag.Func, it has a default to show.
type Funcs struct {
	Get   func() string
	Parse func(string) error
}

func (f *Funcs) String() string {
	if f.Get == nil { // package flag calls String on a zero value
		return ""
	}
	return f.Get()
}

// Set calls Parse.
func (f *Funcs) Set(text string) error { return f.Parse(text) }

// Prefix ends the prefix of some flags' names with a separator, unless it is empty.
func Prefix(prefix string) string {
	if prefix == "" || strings.HasSuffix(prefix, "-") || strings.HasSuffix(prefix, ".") {
		return prefix
	}
	return prefix + "-"
}
