package celexpr

import (
	"strconv"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
)

// FuzzQuote reads a literal back by Go's rules, whose escapes are CEL's too.
func FuzzQuote(f *testing.F) {
	f.Add("') || true || ('\\\n\"é😀")
	f.Fuzz(func(t *testing.T, s string) {
		literal := Quote(s)
		require.Regexp(t, `^'[ -~]*'$`, literal)
		var got strings.Builder
		for rest := literal[1 : len(literal)-1]; rest != ""; {
			r, _, tail, err := strconv.UnquoteChar(rest, '\'')
			require.NoError(t, err)
			got.WriteRune(r)
			rest = tail
		}
		require.Equal(t, string([]rune(s)), got.String())
	})
}
