package clients

import (
	"context"
	"io"
	"log"
	"net/http"
	"strings"
	"testing"

	"github.com/google/go-containerregistry/pkg/name"
	"github.com/google/go-containerregistry/pkg/registry"
	v1 "github.com/google/go-containerregistry/pkg/v1"
	"github.com/google/go-containerregistry/pkg/v1/random"
	"github.com/google/go-containerregistry/pkg/v1/remote"
	"github.com/google/go-containerregistry/pkg/v1/validate"
	"github.com/stretchr/testify/require"

	"github.com/dialfence/dialfence/internal/testutil/testcert"
	"github.com/dialfence/dialfence/netutil"
)

func pullImage(ctx context.Context, ref name.Reference, base *http.Transport, dialer *netutil.Dialer) (v1.Image, error) {
	return remote.Image(ref, remote.WithContext(ctx), remote.WithTransport(dialer.Transport(base)))
}

// A testRegistry is go-containerregistry's own registry, with one image in it.
type testRegistry struct {
	http.Handler
	ca *testcert.CA
}

func newRegistry(t *testing.T) testRegistry {
	r := testRegistry{registry.New(registry.Logger(log.New(io.Discard, "", 0))), testcert.NewCA(t)}
	image, err := random.Image(100, 1)
	require.NoError(t, err)
	require.NoError(t, remote.Write(imageAt(t, serveHTTP(t, r.ca, r).as(listedName)), image, remote.WithTransport(r.transport())))
	return r
}

func (r testRegistry) transport() *http.Transport {
	return &http.Transport{TLSClientConfig: r.ca.ClientConfig()}
}

// pull fetches the image's manifest, configuration and layers.
func (r testRegistry) pull(t *testing.T, dialer *netutil.Dialer, address string) error {
	image, err := pullImage(t.Context(), imageAt(t, address), r.transport(), dialer)
	if err != nil {
		return err
	}
	if _, err := image.RawConfigFile(); err != nil {
		return err
	}
	return validate.Image(image)
}

func imageAt(t *testing.T, address string) name.Reference {
	ref, err := name.ParseReference(address + "/team/app:v1")
	require.NoError(t, err)
	return ref
}

func TestRegistry(t *testing.T) {
	r := newRegistry(t)
	testRecipe(t, serveHTTP(t, r.ca, r).as(listedName), func(dialer *netutil.Dialer, address string) error { return r.pull(t, dialer, address) })
}

func TestRegistryTrapItNamesATokenRealm(t *testing.T) {
	r, other := newRegistry(t), startSink(t)
	issuer := serveHTTP(t, r.ca, respond("application/json", `{"token": "t0ken"}`)).as(listedName)
	pullWithRealm := func(realm string) error {
		listed := serveHTTP(t, r.ca, http.HandlerFunc(func(w http.ResponseWriter, req *http.Request) {
			if req.Header.Get("Authorization") == "Bearer t0ken" {
				r.ServeHTTP(w, req)
				return
			}
			w.Header().Set("WWW-Authenticate", `Bearer realm="https://`+realm+`/token",service="registry"`)
			w.WriteHeader(http.StatusUnauthorized)
		})).as(listedName)
		return r.pull(t, listingDialer(t, listed, issuer), listed)
	}
	require.NoError(t, pullWithRealm(issuer))
	require.ErrorIs(t, pullWithRealm(other.as(unlistedName)), netutil.ErrDenied)
	require.Zero(t, other.connections(t))
}

func TestRegistryTrapItRedirectsBlobs(t *testing.T) {
	r, other := newRegistry(t), startSink(t)
	storage := serveHTTP(t, r.ca, r).as(listedName)
	pullWithStorage := func(target string) error {
		listed := serveHTTP(t, r.ca, http.HandlerFunc(func(w http.ResponseWriter, req *http.Request) {
			if strings.Contains(req.URL.Path, "/blobs/") {
				redirect("https://"+target)(w, req)
				return
			}
			r.ServeHTTP(w, req)
		})).as(listedName)
		return r.pull(t, listingDialer(t, listed, storage), listed)
	}
	require.NoError(t, pullWithStorage(storage))
	require.ErrorIs(t, pullWithStorage(other.as(unlistedName)), netutil.ErrDenied)
	require.Zero(t, other.connections(t))
}
