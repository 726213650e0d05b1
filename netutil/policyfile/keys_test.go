package policyfile

import (
	"reflect"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/dialfence/dialfence/netutil"
)

func TestTopKeysAreThoseOfAPolicy(t *testing.T) {
	var fields []string
	for field := range reflect.TypeFor[netutil.Policy]().Fields() {
		fields = append(fields, field.Name)
	}
	require.Equal(t, strings.ToLower(strings.Join(fields, " ")), strings.ToLower(strings.Join(topKeys, " ")))
}
