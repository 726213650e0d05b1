// Package baseline reads and writes the list of findings that a project has accepted for now.
//
// An entry has no file name or line number, so it stays valid when code moves within its package.
package baseline

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"go/token"
	"io/fs"
	"os"
	"slices"
	"strings"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"

	"github.com/dialfence/dialfence/cmd/dialfence-vet/internal/scan"
)

// An Entry identifies one finding.
type Entry struct {
	Package, Declaration, Subject string
	// Code is the source line of the finding, with its white space reduced to single spaces.
	Code string
}

const (
	separator = " | "
	header    = "# Findings that dialfence-vet accepts for now: package | declaration | subject | code.\n" +
		"# Written by dialfence-vet -write-baseline. Delete a line when its finding is fixed.\n"
)

// String returns the line of e in a baseline file.
func (e Entry) String() string {
	return strings.Join([]string{e.Package, e.Declaration, e.Subject, e.Code}, separator)
}

// Entries returns the entry of each finding of a package.
func Entries(fset *token.FileSet, pkg string, findings []scan.Finding) ([]Entry, error) {
	entries := make([]Entry, len(findings))
	for i, finding := range findings {
		position := fset.Position(finding.Pos)
		source, err := os.ReadFile(position.Filename)
		if errors.Is(err, fs.ErrNotExist) { // a //line directive can name any file
			position = fset.PositionFor(finding.Pos, false)
			source, err = os.ReadFile(position.Filename)
		}
		if err != nil {
			return nil, err
		}
		entries[i] = Entry{Package: pkg, Declaration: finding.Declaration, Subject: finding.Subject}
		if lines := bytes.Split(source, []byte("\n")); position.Line <= len(lines) {
			entries[i].Code = squeeze(string(lines[position.Line-1]))
		}
	}
	return entries, nil
}

func squeeze(s string) string { return strings.Join(strings.Fields(s), " ") }

// Write replaces the file with the entries, sorted so that it changes little from run to run.
func Write(name string, entries []Entry) error {
	var text strings.Builder
	text.WriteString(header)
	for _, entry := range slices.SortedFunc(slices.Values(entries), func(a, b Entry) int { return cmp.Compare(a.String(), b.String()) }) {
		fmt.Fprintln(&text, entry)
	}
	return os.WriteFile(name, []byte(text.String()), 0o666)
}

var lineEndings = strings.NewReplacer("\r\n", "\n", "\r", "\n")

// Read returns the entries of a file.
func Read(name string) ([]Entry, error) {
	data, err := os.ReadFile(name)
	if err == nil {
		data, _, err = transform.Bytes(unicode.BOMOverride(transform.Nop), data)
	}
	if err != nil {
		return nil, fmt.Errorf("reading the baseline: %w", err)
	}
	var entries []Entry
	for i, line := range strings.Split(lineEndings.Replace(string(data)), "\n") {
		if line = strings.TrimSpace(line); line == "" || strings.HasPrefix(line, "#") {
			continue
		}
		fields := strings.SplitN(line, "|", 4)
		if len(fields) < 4 {
			return nil, fmt.Errorf("%s:%d: not a baseline entry: want package | declaration | subject | code", name, i+1)
		}
		entries = append(entries, Entry{squeeze(fields[0]), squeeze(fields[1]), squeeze(fields[2]), squeeze(fields[3])})
	}
	return entries, nil
}

// match pairs the entries of one package's findings with those of a baseline, one for one. It
// reports which findings are accepted, and returns the baseline's unused entries for that package.
func match(baseline []Entry, pkg string, found []Entry) (accepted []bool, unused []Entry) {
	unused = slices.DeleteFunc(slices.Clone(baseline), func(e Entry) bool { return e.Package != pkg })
	accepted = make([]bool, len(found))
	// Exact matches go first, so that a new finding beside an old one is the one that is reported.
	for _, same := range []func(a, b Entry) bool{
		func(a, b Entry) bool { return a == b },
		func(a, b Entry) bool { return a.Subject == b.Subject && a.Code == b.Code },               // moved, or its function renamed
		func(a, b Entry) bool { return a.Subject == b.Subject && a.Declaration == b.Declaration }, // edited in place
		isAzureDevOpsClient,
	} {
		for i, entry := range found {
			if j := slices.IndexFunc(unused, func(e Entry) bool { return same(e, entry) }); j >= 0 && !accepted[i] {
				accepted[i] = true
				unused = slices.Delete(unused, j, j+1)
			}
		}
	}
	return accepted, unused
}

// isAzureDevOpsClient matches an entry for an Azure DevOps connection with the finding for the client
// that is made from it. Stored baselines have such entries.
func isAzureDevOpsClient(stored, found Entry) bool {
	return strings.HasPrefix(stored.Subject, "azuredevops.") && strings.HasSuffix(stored.Subject, "Connection") &&
		(strings.HasSuffix(found.Subject, ".NewClient") || strings.HasPrefix(found.Subject, "azuredevops."))
}

// Filter returns the findings of a package that the baseline does not accept, and the baseline's
// unused entries for that package.
func Filter(baseline []Entry, fset *token.FileSet, pkg string, findings []scan.Finding) (fresh []scan.Finding, unused []Entry, err error) {
	if len(baseline) == 0 {
		return findings, nil, nil
	}
	found, err := Entries(fset, pkg, findings)
	if err != nil {
		return nil, nil, err
	}
	accepted, unused := match(baseline, pkg, found)
	for i, finding := range findings {
		if !accepted[i] {
			fresh = append(fresh, finding)
		}
	}
	return fresh, unused, nil
}
