// Package errlist gathers the errors in one input, so that a person can fix
// several at once, and keeps the report short however many there are.
package errlist

import (
	"errors"
	"fmt"
)

// Limit is how many errors a report shows.
const Limit = 20

// A List keeps the first [Limit] errors and counts the rest. The zero List is empty.
type List struct {
	errs    []error
	omitted int
}

// Add records err, unless it is nil.
func (l *List) Add(err error) {
	switch {
	case err == nil:
	case len(l.errs) < Limit:
		l.errs = append(l.errs, err)
	default:
		l.omitted++
	}
}

// Err returns the errors, one to a line, or nil if there are none.
func (l *List) Err() error {
	if l.omitted > 0 {
		return fmt.Errorf("%w\nand %d more errors", errors.Join(l.errs...), l.omitted)
	}
	return errors.Join(l.errs...)
}
