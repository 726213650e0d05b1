package scan

import (
	"go/ast"
	"regexp"
	"slices"
	"strings"
)

const directiveName = "//dialfence:allow"

// directivePattern also matches the likely misspellings, so that they can be reported.
var directivePattern = regexp.MustCompile(`^(//\s*dialfence:\s*[\w-]+)(.*)`)

// applyDirectives removes the finding that each directive allows, and reports the directives that
// are wrong.
func (s *scanner) applyDirectives() {
	var valid []*ast.Comment
	problems := map[*ast.Comment]string{}
	for _, file := range s.files {
		for _, group := range file.Comments {
			for _, comment := range group.List {
				if isDirective, problem := parseDirective(comment.Text); problem != "" {
					problems[comment] = problem
				} else if isDirective {
					valid = append(valid, comment)
				}
			}
		}
	}
	// A finding goes to the directive on its own line before the one above can take it.
	for linesBelow := range 2 {
		valid = slices.DeleteFunc(valid, func(comment *ast.Comment) bool { return s.removeFinding(comment, linesBelow) })
	}
	for _, comment := range valid {
		problems[comment] = "has no finding to silence on this line or the next: remove it"
	}
	for comment, problem := range problems {
		s.report(comment.Pos(), directiveName, problem)
	}
	s.sortFindings()
}

func parseDirective(text string) (isDirective bool, problem string) {
	match := directivePattern.FindStringSubmatch(text)
	switch {
	case match == nil:
		return false, ""
	case match[1] != directiveName && strings.HasPrefix(text, "// ") && !strings.HasSuffix(match[1], "allow"):
		return false, "" // a sentence that begins with the name of the library
	case match[1] != directiveName:
		return true, "is misspelled: write " + directiveName + " and a reason"
	}
	reason, _, _ := strings.Cut(match[2], " //") // a second comment is no reason
	if strings.Trim(reason, " \t:") == "" {
		return true, "needs a reason: say why this connection is safe"
	}
	return true, ""
}

func (s *scanner) removeFinding(directive *ast.Comment, linesBelow int) bool {
	want := s.pass.Fset.Position(directive.Pos())
	i := slices.IndexFunc(s.findings, func(f Finding) bool {
		at := s.pass.Fset.Position(f.Pos)
		return at.Filename == want.Filename && at.Line == want.Line+linesBelow
	})
	if i >= 0 {
		s.findings = slices.Delete(s.findings, i, i+1)
	}
	return i >= 0
}
