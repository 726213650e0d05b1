package allowlist

import (
	"errors"
	"fmt"

	"github.com/dialfence/dialfence/internal/text"
)

// The limits of a List.
const (
	MaxEntries = 1_000_000 // entries as written, duplicates included
	MaxBytes   = 64 << 20  // bytes of text
)

// maxErrors is how many bad entries an error shows.
const maxErrors = 20

var (
	errTooMany = errors.New("allowlist: more than the limit of 1,000,000 entries")
	errTooLong = errors.New("allowlist: the text is longer than the limit of 64 MiB")
	errQuote   = errors.New("the quote is never closed; close it or remove it")
)

// Parse reads a list in the language that the package comment describes. Text
// without entries gives the empty List.
//
// The error gives the line, the text and the fix for each of the first 20 bad
// entries. With an error the List is empty.
func Parse(text string) (List, error) {
	return parse([]string{text}, func(_, line int) string { return fmt.Sprintf("line %d", line) })
}

// MustParse is like [Parse] but panics on an error. It is for lists in source code.
func MustParse(text string) List {
	l, err := Parse(text)
	if err != nil {
		panic(err)
	}
	return l
}

// parse reads several texts as one list. where names a line of a text, for errors.
func parse(texts []string, where func(item, line int) string) (List, error) {
	count, err := prepare(texts)
	if err != nil {
		return List{}, err
	}

	entries := make([]entry, 0, count)
	var errs []error
	bad := 0
	for item, s := range texts {
		report := func(line int, word string, err error) {
			if bad++; bad <= maxErrors {
				errs = append(errs, fmt.Errorf("allowlist: %s: %s: %w", where(item, line), text.Quote(redact(word)), err))
			}
		}
		var quotes quoting
		for line, word := range words(s) {
			if word = quotes.strip(line, word); word == "" {
				continue
			}
			e, err := parseEntry(word)
			if err != nil {
				report(line, word, err)
				continue
			}
			entries = append(entries, e)
		}
		if quotes.closer != "" {
			report(quotes.line, quotes.word, errQuote)
		}
	}
	if bad > maxErrors {
		errs = append(errs, fmt.Errorf("allowlist: and %d more bad entries", bad-maxErrors))
	}
	if bad > 0 {
		return List{}, errors.Join(errs...)
	}
	return newList(entries), nil
}

// prepare decodes texts in place and counts their entries, so that a list over
// a limit is refused before any memory is spent on it.
func prepare(texts []string) (count int, err error) {
	size := 0
	for i := range texts {
		if size += len(texts[i]); size > MaxBytes {
			return 0, errTooLong
		}
		texts[i] = text.Decode(texts[i])
		for range words(texts[i]) {
			if count++; count > MaxEntries {
				return 0, errTooMany
			}
		}
	}
	return count, nil
}
