package allowlist_test

import (
	"encoding/json"
	"flag"
	"fmt"
	"io"
	"runtime"
	"sync"
	"testing"

	"github.com/spf13/pflag"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	yamlv3 "go.yaml.in/yaml/v3"

	"github.com/dialfence/dialfence/allowlist"
)

func TestFlagsAccumulate(t *testing.T) {
	var std, posix allowlist.List
	fs := flag.NewFlagSet("", flag.ContinueOnError)
	fs.SetOutput(io.Discard)
	fs.Var(&std, "allow", "")
	pfs := pflag.NewFlagSet("", pflag.ContinueOnError)
	pfs.Var(&posix, "allow", "")
	args := []string{"--allow=b,a", "--allow=", "--allow", "10.0.0.0/8 a"}
	require.NoError(t, fs.Parse(args))
	require.NoError(t, pfs.Parse(args))
	require.Equal(t, "a,b,10.0.0.0/8", std.String())
	require.True(t, std.Equal(posix))

	before := std
	require.Error(t, std.Set("c,*"))
	require.True(t, std.Equal(before), "an error must leave the list alone")
	require.NoError(t, std.Set("c"))
	require.False(t, before.MatchHost("c", 1), "a copy must not change")
}

// setEach returns a List made by n calls of Set, and the bytes that they allocated.
func setEach(t *testing.T, n int) (l allowlist.List, allocated uint64) {
	var before, after runtime.MemStats
	runtime.ReadMemStats(&before)
	for i := range n {
		require.NoError(t, l.Set(fmt.Sprintf("h%d.example 10.0.0.1:%d", i, i+1)))
	}
	require.Equal(t, 2*n, l.Len())
	runtime.ReadMemStats(&after)
	return l, after.TotalAlloc - before.TotalAlloc
}

func TestRepeatedSetIsLinear(t *testing.T) {
	_, small := setEach(t, 500)
	_, large := setEach(t, 5000)
	require.Less(t, large, 15*small)
}

func TestCopiesOfALongListStayApart(t *testing.T) {
	base, _ := setEach(t, 100)
	a, b := base, base
	require.NoError(t, a.Set("a h0.example."))
	require.NoError(t, b.Set("b"))

	var wg sync.WaitGroup
	for range 4 { // the first use builds the index
		wg.Go(func() { assert.True(t, a.MatchHost("a", 1) && a.MatchHost("10.0.0.1", 100)) })
	}
	wg.Wait()
	require.True(t, a.Equal(allowlist.MustParse(base.String()+",a,h0.example.")))
	require.True(t, b.Equal(allowlist.MustParse(base.String()+",b")))
	require.Equal(t, 200, base.Len())
}

func TestDocuments(t *testing.T) {
	const want = "a.example.,b:80,[::1]:80"
	for _, doc := range []string{`"a.example., b:80 [::1]:80"`, `["a.example.", "b:80 # comment", "", "[::1]:80"]`} {
		fromJSON, fromYAML := allowlist.MustParse("old"), allowlist.MustParse("old")
		require.NoError(t, json.Unmarshal([]byte(doc), &fromJSON))
		require.NoError(t, yamlv3.Unmarshal([]byte(doc), &fromYAML))
		require.Equal(t, want, fromJSON.String())
		require.Equal(t, want, fromYAML.String())
	}

	l := allowlist.MustParse(want)
	data, err := json.Marshal([]allowlist.List{l, {}})
	require.NoError(t, err)
	require.JSONEq(t, `[["a.example.","b:80","[::1]:80"],[]]`, string(data))
	text, err := l.MarshalText()
	require.NoError(t, err)
	require.NoError(t, l.UnmarshalText(text))

	require.ErrorContains(t, json.Unmarshal([]byte(`["a", "*"]`), &l), `item 2: "*"`)
	for _, doc := range []string{`1`, `[1]`, `{"a":1}`, `[["a"]]`} {
		require.ErrorContains(t, json.Unmarshal([]byte(doc), &l), "a string or an array of strings", doc)
	}
	require.Error(t, l.UnmarshalText([]byte("*")))
	require.NoError(t, json.Unmarshal([]byte(`null`), &l))
	require.Equal(t, want, l.String())
}
