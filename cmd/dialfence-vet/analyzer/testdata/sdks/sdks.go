// Package sdks has Google's and Azure DevOps' clients, and go-git v6.
package sdks

import (
	"cloud.google.com/go/pubsub/v2"
	"github.com/dialfence/dialfence/netutil"
	"github.com/go-git/go-git/v6"
	"github.com/go-git/go-git/v6/plumbing/client"
	"github.com/microsoft/azure-devops-go-api/azuredevops/v6"
	"github.com/microsoft/azure-devops-go-api/azuredevops/v6/build"
	"google.golang.org/api/option"
	"google.golang.org/grpc"

	_ "operator.test/gitguard" // guards only v5
)

func Google(d *netutil.Dialer, project, file string, key []byte) {
	guard := option.WithGRPCDialOption(grpc.WithContextDialer(d.DialTCP))
	pubsub.NewClient(project)                                       // want `pubsub.NewClient is not guarded: add option.WithGRPCDialOption`
	pubsub.NewClient(project, option.WithHTTPClient(d.Client(nil))) // want `uses gRPC, which fails with option.WithHTTPClient`
	pubsub.NewClient(project, guard)
	pubsub.NewRESTClient(project)        // want `is not guarded: add option.WithHTTPClient`
	pubsub.NewRESTClient(project, guard) // want `uses HTTP, which ignores`
	pubsub.NewRESTClient(project, option.WithHTTPClient(d.Client(nil)))

	pubsub.NewClient(project, guard, option.WithCredentialsJSON(key))  // want `option.WithCredentialsJSON is not guarded: a key names its own token_url`
	pubsub.NewClient(project, guard, option.WithCredentialsFile(file)) // want `token_url`
	pubsub.NewClient(project, option.WithCredentialsJSON(key))         // want `pubsub.NewClient` `token_url`
	pubsub.NewClient(project, guard, option.WithCredentialsFile("/etc/operator/key.json"))
}

func AzureDevOps(d *netutil.Dialer, u string) {
	connection := azuredevops.NewPatConnection(u, "")
	connection.GetClientByUrl(u)                    // want `GetClientByUrl is not guarded: .* azuredevops.NewClientWithOptions`
	build.NewClient(connection)                     // want `build.NewClient is not guarded: .* azuredevops.NewClientWithOptions`
	azuredevops.NewClientWithOptions(connection, u) // want `add azuredevops.WithHTTPClient`
	azuredevops.NewClientWithOptions(connection, u, azuredevops.WithHTTPClient(d.Client(nil)))
}

func Git(d *netutil.Dialer, dir, u string) {
	https, ssh := client.WithHTTPClient(d.Client(nil)), client.WithDialer(d.DialContext)
	git.PlainClone(dir, &git.CloneOptions{URL: u})                                        // want `is not guarded: set ClientOptions`
	git.PlainClone(dir, &git.CloneOptions{URL: u, ClientOptions: []client.Option{https}}) // want `only some schemes`
	git.PlainClone(dir, &git.CloneOptions{URL: u, ClientOptions: []client.Option{ssh}})   // want `only some schemes`
	git.PlainClone(dir, &git.CloneOptions{URL: u, ClientOptions: []client.Option{https, ssh}})
}
