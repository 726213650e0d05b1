package catalog

import (
	"go/token"
	"go/types"
	"testing"

	"github.com/stretchr/testify/require"
)

func TestLookup(t *testing.T) {
	function := func(path, name string) types.Object {
		pkg := types.NewPackage(path, "p")
		fn := types.NewFunc(token.NoPos, pkg, name, types.NewSignatureType(nil, nil, nil, nil, nil, false))
		pkg.Scope().Insert(fn)
		return fn
	}
	for _, test := range []struct {
		path, name string
		connects   bool
	}{
		{"net", "Dial", true},
		{"net", "DialUnix", false},
		{"net", "Listen", false},
		{"net/http", "Client", false}, // only the type of that name
		{"github.com/redis/go-redis/v9", "NewClusterClient", true},
		{"github.com/go-redis/redis/v8", "NewClient", true},
		{"github.com/redis/go-redis/v9", "NewScript", false},
		{"github.com/jackc/pgx/v5/pgxpool", "New", true},
		{"github.com/google/go-containerregistry/pkg/v1/remote", "Image", true},
		{"github.com/google/go-containerregistry/pkg/v1/remote", "WithAuth", false},
		{"github.com/aws/aws-sdk-go-v2/config", "LoadDefaultConfig", true},
	} {
		require.Equal(t, test.connects, Lookup(function(test.path, test.name)) != nil, "%s.%s", test.path, test.name)
	}
}
