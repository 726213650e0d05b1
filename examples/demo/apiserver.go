package main

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"os"
	"path/filepath"
	"time"

	"go.etcd.io/etcd/server/v3/embed"
	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	"k8s.io/apiextensions-apiserver/pkg/client/clientset/clientset"
	servertesting "k8s.io/apiextensions-apiserver/pkg/cmd/server/testing"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/wait"
	"k8s.io/client-go/dynamic"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/clientcmd"
	clientcmdapi "k8s.io/client-go/tools/clientcmd/api"

	"github.com/dialfence/dialfence/examples/api/v1alpha1"
)

// startAPIServer runs etcd and Kubernetes' API server for custom resources in
// this process, on loopback, with its files in dir.
func startAPIServer(dir string) (_ *rest.Config, stop func(), _ error) {
	anyPort := []url.URL{{Scheme: "http", Host: "127.0.0.1:0"}}
	storage := embed.NewConfig()
	storage.Dir = filepath.Join(dir, "etcd")
	storage.ListenClientUrls, storage.AdvertiseClientUrls = anyPort, anyPort
	storage.ListenPeerUrls, storage.AdvertisePeerUrls = anyPort, anyPort
	storage.InitialCluster = storage.InitialClusterFromName(storage.Name)
	storage.EnableGRPCGateway = false
	storage.UnsafeNoFsync = true
	storage.LogLevel = "fatal"
	//dialfence:allow a single etcd on loopback has no peers to dial
	etcd, err := embed.StartEtcd(storage)
	if err != nil {
		return nil, nil, fmt.Errorf("starting etcd: %w", err)
	}
	select {
	case <-etcd.Server.ReadyNotify():
	case <-time.After(time.Minute):
		etcd.Close()
		return nil, nil, errors.New("etcd did not become ready")
	}

	// The server insists on a core API server to delegate to. It gets one that has nothing.
	core, err := serveLoopback(http.NotFoundHandler())
	if err != nil {
		etcd.Close()
		return nil, nil, err
	}
	stopBackends := func() {
		core.Close()
		etcd.Close()
	}
	kubeconfig := filepath.Join(dir, "kubeconfig")
	err = clientcmd.WriteToFile(clientcmdapi.Config{
		Clusters:       map[string]*clientcmdapi.Cluster{"none": {Server: "http://" + core.addr.String()}},
		Contexts:       map[string]*clientcmdapi.Context{"none": {Cluster: "none"}},
		CurrentContext: "none",
	}, kubeconfig)
	if err != nil {
		stopBackends()
		return nil, nil, err
	}
	server, err := servertesting.StartTestServer(quiet{}, nil, []string{
		"--etcd-servers=http://" + etcd.Clients[0].Addr().String(),
		"--kubeconfig=" + kubeconfig,
		"--authentication-kubeconfig=" + kubeconfig,
		"--authorization-kubeconfig=" + kubeconfig,
		"--authentication-skip-lookup",
		"--enable-priority-and-fairness=false",
		"--disable-admission-plugins=NamespaceLifecycle,MutatingAdmissionWebhook,ValidatingAdmissionWebhook,MutatingAdmissionPolicy,ValidatingAdmissionPolicy",
	}, nil)
	if err != nil {
		stopBackends()
		return nil, nil, fmt.Errorf("starting the API server: %w", err)
	}
	return server.ClientConfig, func() {
		server.TearDownFn()
		stopBackends()
	}, nil
}

// installCRD creates crd and waits until its resources are served.
func installCRD(ctx context.Context, config *rest.Config, crd *apiextensionsv1.CustomResourceDefinition) error {
	definitions, err := clientset.NewForConfig(config)
	if err != nil {
		return err
	}
	resources, err := dynamic.NewForConfig(config)
	if err != nil {
		return err
	}
	if _, err := definitions.ApiextensionsV1().CustomResourceDefinitions().Create(ctx, crd, metav1.CreateOptions{}); err != nil {
		return fmt.Errorf("creating the CRD: %w", err)
	}
	return wait.PollUntilContextCancel(ctx, 50*time.Millisecond, true, func(ctx context.Context) (bool, error) {
		_, err := resources.Resource(v1alpha1.GroupVersion.WithResource(crd.Spec.Names.Plural)).List(ctx, metav1.ListOptions{})
		return err == nil, nil
	})
}

// staticMapper stands in for discovery, which this API server does not serve.
func staticMapper(*rest.Config, *http.Client) (meta.RESTMapper, error) {
	mapper := meta.NewDefaultRESTMapper(nil)
	mapper.Add(v1alpha1.GroupVersion.WithKind("NTNCellConfig"), meta.RESTScopeNamespace)
	return mapper, nil
}

// quiet is the API server's logger: it shows only failures.
type quiet struct{}

func (quiet) Logf(string, ...any) {}

func (quiet) Errorf(format string, args ...any) { fmt.Fprintf(os.Stderr, format+"\n", args...) }

func (quiet) Fatalf(format string, args ...any) { panic(fmt.Sprintf(format, args...)) }
