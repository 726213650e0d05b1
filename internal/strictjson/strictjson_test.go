package strictjson_test

import (
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/dialfence/dialfence/internal/strictjson"
)

func TestFields(t *testing.T) {
	var got []string
	keep := func(value []byte) error {
		got = append(got, string(value))
		return nil
	}
	fields := []strictjson.Field{{Key: "b", Decode: keep}, {Key: "a", Decode: keep}}

	err := strictjson.Fields([]byte(`{"a": [1], "A": 2, "a": 3, "b": null}`), fields)
	require.EqualError(t, err, "\"A\": unknown key; the keys are b, a\n\"a\": the key is repeated; merge the two")
	require.Equal(t, []string{"[1]", "null"}, got)

	require.NoError(t, strictjson.Fields([]byte(`null`), fields))
	require.ErrorContains(t, strictjson.Fields([]byte(`["a"]`), fields), "expected keys")
	require.Error(t, strictjson.Fields([]byte(`{"a": 1`), fields))
}
