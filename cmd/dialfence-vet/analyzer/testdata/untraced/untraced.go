// Package untraced has configurations whose source is out of sight.
package untraced

import (
	"net/http"
	"sync"

	"github.com/dialfence/dialfence/netutil"
	vault "github.com/hashicorp/vault/api"
	"github.com/redis/go-redis/v9"
	"google.golang.org/grpc"
)

type Source interface {
	Redis() *redis.Options
	GRPC() []grpc.DialOption
}

type Settings struct{ Redis *redis.Options }

func Reported(s Source, byName map[string]*redis.Options, list []*redis.Options, cache *sync.Map, settings *Settings, u string) {
	redis.NewClient(s.Redis())      // want `^redis.NewClient has a configuration that cannot be traced to a guard: set the Dialer`
	redis.NewClient(byName[u])      // want `cannot be traced`
	redis.NewClient(list[0])        // want `cannot be traced`
	redis.NewClient(settings.Redis) // want `cannot be traced`
	cached, _ := cache.Load(u)
	redis.NewClient(cached.(*redis.Options))                                                // want `redis.NewClient`
	grpc.NewClient(u, s.GRPC()...)                                                          // want `cannot be traced`
	grpc.NewClient(u, append(make([]grpc.DialOption, 0, len(u)), grpc.WithUserAgent(u))...) // want `is not guarded`
}

var Factories = []any{connect}

func connect(options *redis.Options) { redis.NewClient(options) } // want `cannot be traced`

// Another package may call a method through an interface.
func (Settings) Connect(options *redis.Options) { redis.NewClient(options) } // want `cannot be traced`

func OwnTransportCopied(config func() *vault.Config) {
	c := config()
	c.HttpClient.Transport = c.HttpClient.Transport.(*http.Transport).Clone()
	vault.NewClient(c) // want `cannot be traced`
}

func GuardedHere(d *netutil.Dialer, s Source, u string) {
	options := s.Redis()
	options.Dialer = d.DialContext
	redis.NewClient(options)
	grpc.NewClient("passthrough:///"+u, append(s.GRPC(), grpc.WithContextDialer(d.DialTCP))...)
}
