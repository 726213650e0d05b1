package audit_test

import (
	"bytes"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	"github.com/stretchr/testify/require"
	"sigs.k8s.io/yaml"

	"github.com/dialfence/dialfence/audit"
	"github.com/dialfence/dialfence/internal/testutil/testenv"
	"github.com/dialfence/dialfence/manifest"
)

// crdWith returns a CRD whose spec has these properties, in YAML's flow style.
func crdWith(properties string) string {
	return `apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata: {name: hooks.example.com}
spec:
  group: example.com
  names: {kind: Hook, plural: hooks}
  versions:
  - name: v1
    served: true
    schema: &schema
      openAPIV3Schema:
        properties:
          status: {properties: {url: {type: string}}}
          spec: {type: object, properties: {` + properties + `}}
  - {name: v1alpha1, served: false, schema: *schema}
`
}

func read(content string) ([]audit.CRD, error) {
	objects, err := manifest.Read(strings.NewReader(content))
	if err != nil {
		return nil, err
	}
	return audit.Read(objects)
}

func mustRead(t *testing.T, content string) audit.CRD {
	t.Helper()
	crds, err := read(content)
	require.NoError(t, err)
	require.Len(t, crds, 1)
	return crds[0]
}

// summarize gives "path=form" for a destination, and "path?" for an indirect field.
func summarize(crd audit.CRD) string {
	var found []string
	for _, f := range crd.Fields {
		if f.Role == audit.Indirect {
			found = append(found, f.Path+"?")
		} else {
			found = append(found, strings.TrimSuffix(f.Path+"="+f.Form+":"+f.PortField, ":"))
		}
	}
	return strings.Join(found, " ")
}

func TestWhatIsFound(t *testing.T) {
	const ref = "{type: object, properties: {name: {type: string}}}"
	requireFinds(t, map[string]string{
		"tokenURL: " + text:                                  "spec.tokenURL=url",
		"base_url: " + text:                                  "spec.base_url=url",
		"apiserver: " + text:                                 "spec.apiserver=url-or-host",
		"'a.b/url': " + text:                                 `spec["a.b/url"]=url`,
		"mirrorURLs: {items: " + text + "}":                  "spec.mirrorURLs[]=url",
		"proxies: {additionalProperties: " + text + "}":      "spec.proxies{}=url-or-host",
		"smtpHost: " + text + ", smtpPort: {}":               "spec.smtpHost=host:spec.smtpPort",
		"address: " + described("As host:port."):             "spec.address=hostport",
		"brokers: " + described("host:port, with commas"):    "spec.brokers=brokers",
		"upstream: {type: string, pattern: '^https?://'}":    "spec.upstream=url",
		"prometheus: " + described("The URL of Prometheus."): "spec.prometheus=url-or-host",

		"projectRepo: " + described("The git source control repository."):  "spec.projectRepo=url-or-host",
		"state: " + described("(optional) State is the URL of the store."): "spec.state=url-or-host",
		"emailHost: " + text + ", emailAddress: " + text:                   "spec.emailHost=url-or-host",
		"endpointOverride: " + text:                                        "spec.endpointOverride=url-or-host",
		"registry: " + described("The domain name of the registry."):       "spec.registry=url-or-host",
		"registryMirror: " + text:                                          "spec.registryMirror=url-or-host",

		"url: {properties: {value: " + text + ", secretRef: " + ref + "}}": "spec.url? spec.url.secretRef? spec.url.value=url-or-host",
		"url: " + text + ", secretRef: " + ref + ", caSecretRef: " + ref:   "spec.secretRef? spec.url=url",
		"proxySecretName: " + text:                                         "spec.proxySecretName?",
		"kubeConfig: {type: object, properties: {secretRef: " + ref + "}}": "spec.kubeConfig?",
		"values: {x-kubernetes-preserve-unknown-fields: true}":             "spec.values?",
		"config: {additionalProperties: " + text + "}":                     "spec.config?",

		"urlPath: " + text + ", serverName: " + text + ", curl: " + text:                                 "",
		"listenAddress: " + text + ", iconURL: " + text:                                                  "",
		"useProxy: " + text + ", server: {type: boolean}":                                                "",
		"endpoint: {type: string, enum: [a, b]}":                                                         "",
		"address: " + described("The address to listen on."):                                             "",
		"uri: " + described("The URI, e.g: /metrics"):                                                    "",
		"server: " + described("The name of the Server resource."):                                       "",
		"target: " + described("The target value. See the URL above."):                                   "",
		"image: " + described("The container image URL."):                                                "",
		"ingress: {properties: {host: " + text + "}}":                                                    "",
		"volume: {properties: {name: {}, nfs: {properties: {server: " + text + "}}}}":                    "",
		"service: " + described("The service (see https://example.com/doc)."):                            "",
		"check: {properties: {tcpSocket: {}, httpGet: {properties: {host: " + text + "}}}}":              "",
		"share: {properties: {path: {}, readOnly: {}, server: " + text + "}}":                            "",
		"template: {properties: {status: {properties: {address: " + text + "}}}}":                        "",
		"user: {properties: {grants: {}, hosts: {items: " + text + "}}}":                                 "",
		"repo: " + text + ", owner: " + text:                                                             "",
		"externalURL: " + text + ", loadbalancer_ip: " + described("An IP address."):                     "",
		"domain: " + described("Your OpenStack domain name."):                                            "",
		"ingress_hosts: {items: {properties: {hostname: " + text + "}}}":                                 "",
		"run_status: {items: {properties: {logURL: " + text + "}}}":                                      "",
		"aliases: {items: {properties: {ip: {}, hostnames: {items: " + text + "}}}}":                     "",
		"podDNS: {properties: {searches: {}, nameservers: {items: " + text + "}}}":                       "",
		"sink: {properties: {apiVersion: {}, kind: {}, name: {}, namespace: {}, address: " + text + "}}": "",
		"labels: {additionalProperties: " + text + "}, secretRef: " + ref:                                "",
	})
}

func TestFluxAndKEDA(t *testing.T) {
	for file, want := range map[string]string{
		"keda.sh_scaledobjects.yaml":                    "spec.triggers[].authenticationRef? spec.triggers[].metadata?",
		"notification.toolkit.fluxcd.io_providers.yaml": "spec.address=url-or-host spec.proxy=url spec.proxySecretRef? spec.secretRef?",
		"source.toolkit.fluxcd.io_buckets.yaml":         "spec.endpoint=url-or-host spec.proxySecretRef? spec.secretRef? spec.sts.endpoint=url spec.sts.secretRef?",
		"source.toolkit.fluxcd.io_gitrepositories.yaml": "spec.proxySecretRef? spec.secretRef? spec.url=url",
		"source.toolkit.fluxcd.io_ocirepositories.yaml": "spec.proxySecretRef? spec.secretRef? spec.url=url",
		"cilium.io_ciliumnetworkpolicies.yaml":          "",
	} {
		require.Equal(t, want, summarize(mustRead(t, string(testenv.Conformance(t, "crds/"+file)))), file)
	}
}

func TestValidationIsWhatTheCRDSays(t *testing.T) {
	crd := mustRead(t, crdWith(`hook: {
		x-kubernetes-validations: [{rule: "has(self.url)"}, {rule: "self.urlSuffix != ''"}],
		properties: {url: {type: string, maxLength: 80, pattern: "^https://", x-kubernetes-validations: [{rule: isURL(self)}]}}}`))
	require.Empty(t, cmp.Diff(audit.CRD{
		Group: "example.com", Kind: "Hook", Plural: "hooks", Versions: []string{"v1"},
		Fields: []audit.Field{{
			Group: "example.com", Kind: "Hook", Version: "v1", Path: "spec.hook.url", Role: audit.Destination, Form: "url",
			Validation: []string{"maxLength: 80", "pattern: ^https://", "CEL: isURL(self)", "CEL: has(self.url)"},
		}},
	}, crd))
}

func TestReadNamesTheCause(t *testing.T) {
	good := crdWith("")
	for want, content := range map[string]string{
		"there is no CustomResourceDefinition": "kind: Provider",
		"must have apiVersion":                 strings.Replace(good, "k8s.io/v1", "k8s.io/v1beta1", 1),
		"needs spec.group":                     strings.Replace(good, "group", "Group", 1),
		`has no schema for version "v1"`:       strings.Replace(good, "openAPIV3Schema", "openAPI", 1),
		"is already defined":                   strings.Replace(good, "served: true", "served: true\n    served: false", 1),
		"line 7: spec.versions":                strings.Replace(good, "served: true", "served: maybe", 1),
	} {
		_, err := read(content)
		require.ErrorContains(t, err, want)
	}
}

func TestUnusualRootSchemas(t *testing.T) {
	header, _, _ := strings.Cut(crdWith(""), "    schema:")
	for root, want := range map[string]string{
		"{type: string, description: The URL to call.}":                          "",
		"{items: {properties: {name: {}, key: {}}}}":                             "",
		"{x-kubernetes-preserve-unknown-fields: true}":                           "?",
		"{x-kubernetes-preserve-unknown-fields: true, properties: {status: {}}}": "?",
	} {
		require.Equal(t, want, summarize(mustRead(t, header+"    schema: {openAPIV3Schema: "+root+"}")), root)
	}
}

func TestEveryServedVersionIsAuditedAndShownOnce(t *testing.T) {
	crd := mustRead(t, strings.Replace(crdWith("url: {type: string}"), "served: false", "served: true", 1))
	require.Len(t, crd.Fields, 2)
	require.Contains(t, string(crd.Page()), "| `spec.url` | `v1`, `v1alpha1` | url | only its type |\n")
	require.Regexp(t, `spec.url +v1,v1alpha1 +destination +url +none in the CRD\n`, string(audit.Report([]audit.CRD{crd})))
	require.Equal(t, 1, bytes.Count(audit.FieldsFile([]audit.CRD{crd}), []byte("spec.url")))
}

func TestTextFromTheCRDStaysText(t *testing.T) {
	crds := []audit.CRD{mustRead(t, crdWith(`"a\n- path: b|\e url": {type: string, pattern: "a|b\n# c"}, "d\ne": {x-kubernetes-preserve-unknown-fields: true}`))}
	var file struct{ Fields []struct{ Path string } }
	require.NoError(t, yaml.Unmarshal(audit.FieldsFile(crds), &file))
	require.Len(t, file.Fields, 1)
	require.Equal(t, crds[0].Fields[0].Path, file.Fields[0].Path)
	require.Contains(t, string(crds[0].Page()), "`pattern: a\\|b # c`")
	require.NotContains(t, string(audit.Report(crds)), "\x1b")
}

func TestPathInANoteStaysTextInMarkdown(t *testing.T) {
	crd := mustRead(t, crdWith("'![a](//b) <i> `c` \\| url': {type: string}, secretRef: {type: object, properties: {name: {}}}"))
	require.Contains(t, string(crd.Page()), "overrides `spec[\"![a](//b) <i> 'c' \\\\\\| url\"]`, and admission")
}
