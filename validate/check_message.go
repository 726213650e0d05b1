package validate

import (
	"errors"
	"fmt"
	"strings"
	"unicode/utf8"

	"k8s.io/apimachinery/pkg/util/validation/field"
)

// maxQuoted is how many characters of a value a message may quote.
const maxQuoted = 64

// clip returns the part of s that a message may quote.
func clip(s string) string {
	end := 0
	for range maxQuoted {
		_, size := utf8.DecodeRuneInString(s[end:])
		end += size
	}
	if end == len(s) {
		return s
	}
	return s[:end] + "..."
}

// quotable returns what an error may show of a value.
func quotable(v any) any {
	switch v := v.(type) {
	case string:
		return clip(v)
	case int64, float64, bool:
		return v
	}
	return field.OmitValueType{}
}

func (at location) invalid(v any, detail string) field.ErrorList {
	return field.ErrorList{field.Invalid(at.path, quotable(v), detail)}
}

// secretMarks are the characters that start or end the parts of a URL in which
// people put passwords and tokens: the user info, the query and the fragment.
const secretMarks = "@?#"

func mayHoldSecret(v any) bool {
	text, _ := v.(string)
	return strings.ContainsAny(text, secretMarks)
}

// redacted returns c with messages that never show a value that may hold a secret.
func redacted(c check) check {
	validate := c.validate
	c.text.redactValue = true
	c.validate = func(v any, at location) field.ErrorList {
		errs := validate(v, at)
		if mayHoldSecret(v) {
			for _, err := range errs {
				err.BadValue = field.OmitValueType{}
			}
		}
		return errs
	}
	return c
}

// joinNames returns names for a message, on one line and of bounded length.
func joinNames(names []string) string {
	const most = 32
	var parts []string
	for _, name := range names[:min(len(names), most)] {
		if quoted := fmt.Sprintf("%q", clip(name)); name == "" || strings.ContainsAny(quoted, `\ ,`) {
			parts = append(parts, quoted)
		} else {
			parts = append(parts, clip(name))
		}
	}
	if len(names) > most {
		parts = append(parts, fmt.Sprintf("and %d more", len(names)-most))
	}
	return strings.Join(parts, ", ")
}

// checkOneLine reports text that the API server would not take as a message.
func checkOneLine(s string) error {
	if strings.TrimSpace(s) == "" || strings.ContainsAny(s, "\r\n") {
		return errors.New("the description must be one line of text")
	}
	return nil
}
