// Package catalog holds what the analyzer knows in advance: which functions, types and variables
// open connections, how each is guarded, and which types can carry a guard.
//
// A hook is a value that a client connects through: a dial function, a dialer, an
// http.RoundTripper or an HTTP client. A guard is a hook that comes from dialfence.
package catalog

import (
	"go/types"
	"path"
	"regexp"
	"slices"
	"strings"
)

// Place says where a client takes its hook.
type Place uint8

// The places of a hook. A client with none has to be replaced.
const (
	// InArguments is an argument or option of the function, or its receiver.
	InArguments Place = 1 << iota
	// InContext is the value of oauth2.HTTPClient in a context argument.
	InContext
	// OnValue is a field or a setter of the client, after it is made.
	OnValue
)

// Kind marks the clients that have a rule of their own.
type Kind uint8

// The kinds of client.
const (
	Ordinary   Kind = iota
	Subprocess      // only some programs connect
	SQL             // the driver and the data source name decide
	GRPC            // the target must have the passthrough scheme
	Kubernetes      // the operator's own configuration is exempt
	Git             // go-git's transports are global in v5
	Key             // an option whose credentials name their own server
)

// A Client describes a function, type or variable that connects unless it is guarded.
type Client struct {
	Place Place
	Kind  Kind
	// Fix tells the user how to guard the client. It is empty for a library that is in no table.
	Fix string
	// Needs is what the client needs besides a hook, and Trap says what happens without it.
	Needs Settings
	Trap  string
	// Via names the call by which a library that is in no table connects.
	Via string
	// Default means that without a hook it connects only through http.DefaultTransport.
	Default bool
}

// An entry gives a Client to the objects of a package whose LocalName matches one of the
// space-separated patterns. A package that ends in a major version stands for that version alone.
type entry struct {
	pkg, names string
	Client
}

var entries = func() map[string][]entry {
	byPackage := map[string][]entry{}
	for _, e := range slices.Concat(standard, libraries) {
		for pkg := range strings.FieldsSeq(e.pkg) {
			byPackage[unversioned(pkg)] = append(byPackage[unversioned(pkg)], e)
		}
	}
	return byPackage
}()

// Lookup returns the Client for a function, method, type or package-level variable, or nil.
func Lookup(obj types.Object) *Client {
	candidates := entries[packagePath(obj)]
	if candidates == nil || Receiver(obj) == nil && obj.Parent() != obj.Pkg().Scope() {
		return nil
	}
	_, isType := obj.(*types.TypeName)
	name := strings.ReplaceAll(LocalName(obj), ".", "/") // so that * does not match a method
	if isType {
		name += "/{}"
	}
	for i := range candidates {
		if pkg := candidates[i].pkg; endsInVersion.MatchString(pkg) && pkg != obj.Pkg().Path() {
			continue
		}
		for pattern := range strings.FieldsSeq(patterns.Replace(candidates[i].names)) {
			if matched, _ := path.Match(pattern, name); matched {
				return &candidates[i].Client
			}
		}
	}
	return nil
}

var (
	patterns      = strings.NewReplacer(".", "/", "{}", "/{}")
	endsInVersion = regexp.MustCompile(`/v[0-9]+$`)
)

// LookupFamily returns the Client for a function that is known to connect, if its parameters show
// that it belongs to an SDK with a package for each service. It returns nil for any other.
func LookupFamily(fn *types.Func) *Client {
	for param := range fn.Signature().Params().Variables() {
		switch TypeName(element(param.Type())) {
		case azureDevOps + ".Connection":
			return &azureDevOpsConnection
		case "google.golang.org/api/option.ClientOption":
			return googleClient(packagePath(fn), fn.Name())
		}
	}
	return nil
}

func googleClient(pkg, name string) *Client {
	service, isCloud := strings.CutPrefix(pkg, "cloud.google.com/go/")
	switch {
	case strings.Contains(name, "GRPC"), pkg == "google.golang.org/api/transport/grpc":
		return &googleGRPC
	case strings.Contains(name, "REST"), strings.HasPrefix(pkg, "google.golang.org/api/"),
		isCloud && slices.Contains([]string{"storage", "bigquery", "translate"}, service):
		return &googleHTTP
	case isCloud:
		return &googleGRPC
	}
	return &Client{Place: InArguments, Fix: "if it uses gRPC, " + googleGRPC.Fix + "; otherwise " + googleHTTP.Fix}
}

// Covers reports whether the tables say all there is to say of a package, so that nothing needs
// to be inferred from its source. That includes the Kubernetes libraries, which connect to
// whatever a rest.Config names.
func Covers(importPath string) bool {
	for _, prefix := range []string{"k8s.io/", "sigs.k8s.io/controller-runtime/", netutil + "/", "github.com/dialfence/dialfence/wsdial/"} {
		if strings.HasPrefix(importPath+"/", prefix) {
			return true
		}
	}
	return entries[unversioned(importPath)] != nil || unversioned(importPath) == GitTransports
}

var standard = []entry{
	{"net", "Dial DialTimeout DialTCP DialUDP DialIP Dialer{}", Client{Fix: "use dialer.DialContext"}},
	{"crypto/tls", "Dial DialWithDialer Dialer{}", Client{Fix: "use dialer.TLSDialFunc"}},
	{"net/http", "Get Head Post PostForm", Client{Default: true, Fix: "call the method of egress.ClientFor(resource) or dialer.Client(nil)"}},
	{"net/http", "DefaultClient", Client{Place: OnValue, Default: true, Fix: "use egress.ClientFor(resource) or dialer.Client(nil)"}},
	{"net/http", "DefaultTransport", Client{Place: OnValue, Default: true, Fix: "use egress.TransportFor(resource) or dialer.Transport(nil)"}},
	{"net/http", "Client{}", Client{Place: OnValue, Default: true, Fix: "use egress.ClientFor(resource), or set Transport to dialer.Transport(base) on every path"}},
	{"net/http", "Transport{}", Client{Place: OnValue, Fix: "use egress.TransportFor(resource), or pass it through dialer.Transport"}},
	{"net/http/httputil", "NewSingleHostReverseProxy ReverseProxy{}", Client{Place: OnValue, Default: true, Fix: "set Transport to dialer.Transport(nil)"}},
	{"net/smtp", "Dial SendMail", Client{Fix: "connect with dialer.DialContext and pass the connection to smtp.NewClient"}},
	{"net/rpc net/rpc/jsonrpc", "Dial*", Client{Fix: "connect with dialer.DialContext and pass the connection to NewClient"}},
	{"net/textproto", "Dial", Client{Fix: "connect with dialer.DialContext and pass the connection to textproto.NewConn"}},
	{"log/syslog", "Dial", Client{Fix: "connect with dialer.DialContext and write to the connection"}},
	{"database/sql", "Open", Client{Kind: SQL, Fix: "give dialer.DialContext to the driver's connector and use sql.OpenDB"}},
	{"os/exec", "Command CommandContext", Client{Kind: Subprocess, Place: OnValue, Fix: "call egressproxy.Attach on the command before it starts"}},
}

// libraries has the clients of docs/clients.md, and others whose fix is not obvious.
var libraries = []entry{
	{"google.golang.org/grpc", "NewClient", Client{Place: InArguments, Kind: GRPC,
		Fix: "add grpc.WithContextDialer(dialer.DialTCP), and begin the target with passthrough:///"}},
	{"google.golang.org/grpc", "Dial DialContext", Client{Place: InArguments, Fix: "add grpc.WithContextDialer(dialer.DialTCP)"}},

	{"github.com/gorilla/websocket", "Dialer{}", Client{Place: OnValue, Fix: "set NetDialContext to dialer.DialContext"}},
	{"github.com/gorilla/websocket", "DefaultDialer", Client{Place: OnValue, Fix: "use a websocket.Dialer whose NetDialContext is dialer.DialContext"}},
	{"github.com/coder/websocket nhooyr.io/websocket", "Dial", Client{Place: InArguments, Default: true, Fix: "use wsdial.Dial, or set DialOptions.HTTPClient to a guarded client"}},
	{"golang.org/x/net/websocket", "Dial DialConfig Config.DialContext", Client{Fix: "use wsdial.Dial"}},
	{"golang.org/x/net/http2", "Transport{}", Client{Place: OnValue, Fix: "set DialTLSContext to a function that calls dialer.TLSDialFunc"}},
	{"golang.org/x/crypto/ssh", "Dial", Client{Fix: "connect with dialer.DialContext and pass the connection to ssh.NewClientConn"}},

	{"k8s.io/client-go/rest", "Config{}", kubernetes},
	{"k8s.io/client-go/tools/clientcmd", "RESTConfigFromKubeConfig NewClientConfigFromBytes NewDefaultClientConfig NewNonInteractiveClientConfig BuildConfigFromKubeconfigGetter", kubernetes},
	{"github.com/prometheus/common/config", "NewClientFromConfig NewRoundTripperFromConfig*", Client{Place: InArguments,
		Fix:   "add config.WithDialContextFunc(dialer.DialContext), and clear ProxyConfig",
		Needs: ProxyConfigCleared, Trap: "may use a proxy from its configuration, which hides the target from the guard: clear ProxyConfig"}},

	{"github.com/jackc/pgx github.com/jackc/pgx/pgconn github.com/jackc/pgconn", "Connect ConnectWithOptions",
		Client{Fix: "use ParseConfig, set DialFunc and LookupFunc, and call ConnectConfig"}},
	{"github.com/jackc/pgx github.com/jackc/pgx/pgconn github.com/jackc/pgconn", "ConnectConfig", pgx},
	{"github.com/jackc/pgx/pgxpool", "New Connect", Client{Fix: "use ParseConfig, set DialFunc and LookupFunc in ConnConfig, and call NewWithConfig"}},
	{"github.com/jackc/pgx/pgxpool", "NewWithConfig ConnectConfig", pgx},
	{"github.com/jackc/pgx/stdlib", "OpenDB GetConnector RegisterConnConfig", pgx},
	{"github.com/lib/pq", "NewConnector*", Client{Place: OnValue, Fix: "call the connector's Dialer method with a type that wraps dialer.Dial"}},
	{"github.com/go-sql-driver/mysql", "NewConnector", Client{Place: InArguments, Fix: "set Config.DialFunc to dialer.DialContext"}},
	{"github.com/redis/go-redis github.com/go-redis/redis", "New*Client NewRing NewDialer", Client{Place: InArguments,
		Fix: "set the Dialer option to dialer.DialContext, or to dialer.TLSDialFunc for TLS"}},

	{"github.com/nats-io/nats.go", "Connect Options.Connect", Client{Place: InArguments,
		Fix:   "add nats.SetCustomDialer(dialer) and nats.SkipHostLookup()",
		Needs: NoLookup, Trap: "resolves names before the guard sees them: add nats.SkipHostLookup()"}},
	{"github.com/rabbitmq/amqp091-go github.com/streadway/amqp", "Dial DialTLS DialTLS_ExternalAuth DefaultDial",
		Client{Fix: "use DialConfig, with a Config.Dial that calls dialer.Dial"}},
	{"github.com/rabbitmq/amqp091-go github.com/streadway/amqp", "DialConfig", Client{Place: InArguments, Fix: "set Config.Dial to a function that calls dialer.Dial"}},
	{"github.com/twmb/franz-go/pkg/kgo", "NewClient", Client{Place: InArguments, Fix: "add kgo.Dialer(dialer.DialContext), or dialer.TLSDialFunc for TLS"}},
	{"github.com/IBM/sarama github.com/Shopify/sarama", "NewClient NewClusterAdmin NewConsumer NewConsumerGroup NewSyncProducer NewAsyncProducer Broker.Open", Client{Place: InArguments,
		Fix:   "set Net.Proxy.Dialer to dialer, and Net.Proxy.Enable",
		Needs: DialerEnabled, Trap: "ignores its dialer: set Net.Proxy.Enable"}},

	{"github.com/hashicorp/vault/api github.com/openbao/openbao/api", "NewClient", Client{Place: InArguments, Fix: "set Config.HttpClient to dialer.Client"}},
	{"github.com/aws/aws-sdk-go-v2/config", "LoadDefaultConfig", Client{Place: InArguments | OnValue,
		Fix: AWSFix}},
	{"github.com/aws/aws-sdk-go-v2/aws/transport/http", "NewBuildableClient", Client{Place: OnValue,
		Fix: "give it the DialContext and Proxy of dialer.Transport in WithTransportOptions, and call Freeze"}},
	{"golang.org/x/oauth2", "Config.Client Config.TokenSource Config.Exchange Config.PasswordCredentialsToken Config.DeviceAuth Config.DeviceAccessToken NewClient", oauth2},
	{"golang.org/x/oauth2/clientcredentials golang.org/x/oauth2/jwt", "Config.Client Config.TokenSource Config.Token", oauth2},
	{"golang.org/x/oauth2", "Transport{}", Client{Place: OnValue, Default: true, Fix: "set Base to dialer.Transport(nil)"}},
	{"github.com/hashicorp/go-retryablehttp", "NewClient Client{}", Client{Place: OnValue,
		Fix:   "set HTTPClient to dialer.Client(nil), and CheckRetry to netutil.StopOnRefusal(retryablehttp.DefaultRetryPolicy)",
		Needs: RetryPolicy, Trap: "retries a refusal and loses its cause: set CheckRetry to netutil.StopOnRefusal(retryablehttp.DefaultRetryPolicy)"}},
	{"github.com/hashicorp/go-retryablehttp", "Get Head Post PostForm", Client{Fix: "use a retryablehttp.Client whose HTTPClient is dialer.Client(nil)"}},

	{"google.golang.org/api/option", "With*CredentialsJSON With*CredentialsFile WithServiceAccountFile", Client{Kind: Key, Default: true,
		Fix: "a key names its own token_url, which no other option guards: " +
			"load it with credentials.NewCredentialsFromJSON and DetectOptions.Client, and add option.WithAuthCredentials"}},
	{"golang.org/x/oauth2/google", "CredentialsFromJSON* FindDefaultCredentials* DefaultClient DefaultTokenSource SDKConfig.Client SDKConfig.TokenSource", oauth2},
	{azureDevOps, "NewClient Connection.GetClientBy*", azureDevOpsConnection},
	{azureDevOps, "NewClientWithOptions", Client{Place: InArguments, Default: true, Fix: "add azuredevops.WithHTTPClient(dialer.Client(nil))"}},

	{"github.com/go-git/go-git/v6", gitCalls, Client{Place: InArguments,
		Fix:   "set ClientOptions to client.WithHTTPClient(dialer.Client(nil)) and client.WithDialer(dialer.DialContext)",
		Needs: ClientOption | DialOption, Trap: "is guarded for only some schemes: give ClientOptions both client.WithHTTPClient and client.WithDialer"}},
	{"github.com/go-git/go-git", gitCalls, Client{Kind: Git,
		Fix: "call client.InstallProtocol with guarded transports for https and ssh"}},
	{"github.com/google/go-containerregistry/pkg/v1/remote", "Get Head Image Index Layer List* Catalog* Referrers Write* MultiWrite Put Push Tag Delete NewPuller NewPusher CheckPushPermission",
		Client{Place: InArguments, Fix: "add remote.WithTransport(dialer.Transport(nil))"}},
	{"github.com/google/go-containerregistry/pkg/v1/remote", "DefaultTransport", Client{Place: OnValue, Fix: "use dialer.Transport(nil)"}},
	{"github.com/google/go-containerregistry/pkg/crane", "Pull PullLayer Push Copy* Digest Manifest Config Get Head ListTags Catalog Tag Delete Upload",
		Client{Place: InArguments, Fix: "add crane.WithTransport(dialer.Transport(nil))"}},
}

const (
	azureDevOps        = "github.com/microsoft/azure-devops-go-api/azuredevops"
	gitCalls           = "Clone* PlainClone* Re*.Fetch* Re*.Push* Remote.List* Worktree.Pull* Submodule*.Update*"
	googleClientOption = "add option.WithHTTPClient, with a client that adds the credentials to dialer.Transport(nil)"
	googleDialOption   = "add option.WithGRPCDialOption(grpc.WithContextDialer(dialer.DialTCP))"
)

// AWSFix is how to guard the AWS SDK.
const AWSFix = "after loading, set HTTPClient to a frozen BuildableClient with the DialContext and Proxy of dialer.Transport"

var (
	azureDevOpsConnection = Client{Fix: "a Connection takes no client, so use azuredevops.NewClientWithOptions with azuredevops.WithHTTPClient(dialer.Client(nil))"}

	googleHTTP = Client{Place: InArguments, Fix: googleClientOption,
		Needs: ClientOption, Trap: "uses HTTP, which ignores a gRPC option: " + googleClientOption}
	googleGRPC = Client{Place: InArguments, Fix: googleDialOption,
		Needs: DialOption, Trap: "uses gRPC, which fails with option.WithHTTPClient: " + googleDialOption}

	kubernetes = Client{Place: OnValue, Kind: Kubernetes, Fix: "set the rest.Config's Dial and Proxy to the DialContext and Proxy of dialer.Transport"}
	oauth2     = Client{Place: InContext, Default: true, Fix: "pass context.WithValue(ctx, oauth2.HTTPClient, dialer.Client(nil))"}
	pgx        = Client{Place: InArguments,
		Fix:   "set DialFunc to dialer.DialByName, and LookupFunc to netutil.SkipLookup",
		Needs: NoLookup, Trap: "resolves names before the guard sees them: set LookupFunc to netutil.SkipLookup"}
)
