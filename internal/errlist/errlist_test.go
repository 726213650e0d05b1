package errlist_test

import (
	"io"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/dialfence/dialfence/internal/errlist"
)

func TestList(t *testing.T) {
	var errs errlist.List
	errs.Add(nil)
	require.NoError(t, errs.Err())

	for range 1000 {
		errs.Add(io.EOF)
	}
	require.ErrorIs(t, errs.Err(), io.EOF)
	require.EqualError(t, errs.Err(), strings.Repeat("EOF\n", 20)+"and 980 more errors")
}
