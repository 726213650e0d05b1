package main

import (
	"errors"
	"fmt"
	"io"
	"text/tabwriter"
)

// A row is one resource, and how it should end.
type row struct {
	title, target string
	reason        string
	connections   int
}

// A report is a table of how resources ended, which notes those that ended wrongly.
type report struct {
	table *tabwriter.Writer
	wrong []error
}

func newReport(out io.Writer, targetHeading string) *report {
	table := tabwriter.NewWriter(out, 0, 0, 2, ' ', 0)
	fmt.Fprintf(table, "CASE\t%s\tREASON\tCONNECTIONS\n", targetHeading)
	return &report{table: table}
}

func (r *report) add(want row, reason string, connections int) {
	fmt.Fprintf(r.table, "%s\t%s\t%s\t%d\n", want.title, want.target, reason, connections)
	if reason != want.reason || connections != want.connections {
		r.wrong = append(r.wrong, fmt.Errorf("%s: got %s with %d connections, want %s with %d", want.title, reason, connections, want.reason, want.connections))
	}
}

func (r *report) finish() error { return errors.Join(append(r.wrong, r.table.Flush())...) }
