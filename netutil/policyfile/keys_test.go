package policyfile

import (
	"reflect"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/dialfence/dialfence/netutil"
)

func TestEveryFieldOfAPolicyIsInTheTable(t *testing.T) {
	var written []string
	for field := range reflect.TypeFor[netutil.Policy]().Fields() {
		if field.IsExported() {
			key, _, _ := strings.Cut(field.Tag.Get("json"), ",")
			written = append(written, key)
		}
	}
	require.ElementsMatch(t, written, policyKeys)
}
