package nginxtest_test

import (
	"io"
	"net"
	"net/http"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/dialfence/dialfence/internal/testutil/nginxtest"
)

func TestServesUntilTheTestEnds(t *testing.T) {
	nginxtest.EachVersion(t, testServesUntilTheTestEnds)
}

func testServesUntilTheTestEnds(t *testing.T) {
	var addr string
	t.Run("serving", func(t *testing.T) {
		nginx := nginxtest.New(t)
		addr = nginx.Listen("127.0.0.1")
		page := nginx.WriteFile("page", []byte("hello"))
		nginx.Start("server { listen " + addr + "; location = /x { alias " + page + "; } }")

		resp, err := http.Get("http://" + addr + "/x")
		require.NoError(t, err)
		defer resp.Body.Close()
		body, err := io.ReadAll(resp.Body)
		require.NoError(t, err)
		require.Equal(t, "hello", string(body))
		require.NotContains(t, nginx.Log(), "[warn]")
	})
	if addr != "" {
		listener, err := net.Listen("tcp", addr)
		require.NoError(t, err, "the port is still held")
		listener.Close()
	}
}

func TestCheck(t *testing.T) {
	nginx := nginxtest.New(t)
	require.NoError(t, nginx.Check("deny all;"))
	require.ErrorContains(t, nginx.Check("deny everyone;"), `invalid parameter "everyone"`)
}
