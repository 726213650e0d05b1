package admission

import (
	"fmt"
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/selection"
)

// ParseNamespaceSelector reads a label selector as kubectl's --selector does, for
// [Options.NamespaceSelector]. Unlike [metav1.ParseToLabelSelector], it takes a!=b.
func ParseNamespaceSelector(text string) (*metav1.LabelSelector, error) {
	requirements, err := labels.ParseToRequirements(text)
	if err != nil {
		return nil, err
	}
	parts := make([]string, len(requirements))
	for i, r := range requirements {
		parts[i] = r.String()
		if r.Operator() == selection.NotEquals {
			parts[i] = fmt.Sprintf("%s notin (%s)", r.Key(), r.ValuesUnsorted()[0])
		}
	}
	return metav1.ParseToLabelSelector(strings.Join(parts, ","))
}
