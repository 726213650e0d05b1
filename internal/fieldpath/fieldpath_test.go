package fieldpath

import (
	"testing"

	"github.com/stretchr/testify/require"
)

func TestParse(t *testing.T) {
	for text, want := range map[string]Path{
		"spec":                             {"spec"},
		"spec.taints[].key":                {"spec", "taints", EachItem, "key"},
		"spec.a-b{}[]":                     {"spec", "a-b", EachValue, EachItem},
		`metadata.annotations["x.io/url"]`: {"metadata", "annotations", "x.io/url"},
		`spec.m["1=[2]"][].url`:            {"spec", "m", "1=[2]", EachItem, "url"},
	} {
		got, err := Parse(text)
		require.NoError(t, err)
		require.Equal(t, want, got)
		require.Equal(t, text, got.String())
	}
	for _, text := range []string{"", ".a", "a.", "a..b", "a[0]", "a[", "a[]b", "a b", "1a", `a[""]`, `a["[]"]`, `a["b"`, "a[\"b\n\"]", `["a"]`} {
		_, err := Parse(text)
		require.Error(t, err, text)
	}
}

func TestSibling(t *testing.T) {
	require.Equal(t, Path{"spec", "port"}, Path{"spec", "hosts", EachItem}.Sibling("port"))
	require.Equal(t, Path{"a", EachItem, "port"}, Path{"a", EachItem, "host"}.Sibling("port"))
	require.Nil(t, Path{EachItem}.Sibling("port"))
}
