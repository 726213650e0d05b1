package validate

import (
	"fmt"
	"strings"

	"k8s.io/apimachinery/pkg/util/validation"
	"k8s.io/apimachinery/pkg/util/validation/field"

	"github.com/dialfence/dialfence/internal/crdschema"
	"github.com/dialfence/dialfence/internal/host"
	"github.com/dialfence/dialfence/internal/jsonvalue"
)

// Port asks for a port from 1 to 65535: an integer, or a string of plain digits.
func Port() Rule {
	return portRule("a port from 1 to 65535", ", in plain digits", `^`+portPattern+`$`, 5, func(s string) bool {
		_, err := host.ParsePort(s)
		return err == nil
	})
}

// PortOrName is for an IntOrString: an integer from 1 to 65535, or the name of
// a Service's port. A number in quotes would be looked up as a name, and is refused.
func PortOrName() Rule {
	return portRule("a port from 1 to 65535 or the name of a port", "; write a number without quotes, and a name in lower case",
		`^[0-9]*([a-z]([-a-z0-9]*[a-z0-9])?|[0-9]-[-a-z0-9]*[a-z0-9])$`, 63, func(s string) bool {
			return len(validation.IsDNS1123Label(s)) == 0 && strings.Trim(s, "0123456789") != ""
		})
}

// portRule returns the rule for a port number, or a string that validText
// accepts. pattern and maxLength say the same of a string as validText does.
func portRule(summary, hint, pattern string, maxLength int, validText func(string) bool) Rule {
	message := "must be " + summary + hint
	return newRule(check{
		types: jsonvalue.Integer | jsonvalue.String,
		text:  checkText{summary: summary, message: message},
		validate: func(v any, at location) field.ErrorList {
			n, _ := v.(int64)
			if text, isText := v.(string); isText && validText(text) || 1 <= n && n <= 65535 {
				return nil
			}
			return at.invalid(v, message)
		},
		cel: celCondition{write: func(_ *celEnv, v string) string {
			return fmt.Sprintf("type(%s) == string ? %s : %s", v, celBoundedPattern(maxLength, pattern)(v), celInteger(v, 1, 65535))
		}},
		crd:   crdConstraint{keywords: crdschema.Node{"minimum": int64(1), "maximum": int64(65535), "pattern": pattern, "maxLength": int64(maxLength)}},
		limit: sizeLimit{max: maxLength},
	})
}
