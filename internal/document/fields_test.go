package document_test

import (
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/dialfence/dialfence/internal/document"
)

func TestFields(t *testing.T) {
	var got []string
	keep := func(n *document.Node) error {
		return n.EachText(func(s string) error {
			got = append(got, s)
			return nil
		})
	}
	decode := func(doc string) error {
		n, err := document.FromJSON([]byte(doc))
		if err != nil {
			return err
		}
		return document.Fields{{Key: "b", Decode: keep}, {Key: "a", Decode: keep}}.Decode(n)
	}

	require.EqualError(t, decode(`{"a": [1], "A": 2, "a": 3, "b": null}`), "\"A\": unknown key; the keys are b, a\n\"a\": the key is repeated; merge the two")
	require.Equal(t, []string{"1", ""}, got)

	require.NoError(t, decode(`null`))
	require.ErrorContains(t, decode(`["a"]`), "expected keys")
	require.Error(t, decode(`{"a": 1`))
}
