package main

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
)

const ingress = `kind: Ingress
metadata:
  name: shop
  namespace: web
  annotations:
    nginx.ingress.kubernetes.io/allowlist-source-range: >
      10.0.0.0/8,
      192.0.2.7
    nginx.ingress.kubernetes.io/allowlist-source-range-deny-code: "511"
`

const metadataJSON = `"metadata": {"name": "shop", "namespace": "web", "annotations": {
	"nginx.ingress.kubernetes.io/allowlist-source-range": "10.0.0.0/8,192.0.2.7",
	"nginx.ingress.kubernetes.io/allowlist-source-range-deny-code": "511"}}`

var otherIngress = strings.NewReplacer("shop", "blog", "10.0.0.0", "11.0.0.0").Replace(ingress)

func TestManifestsAsPeopleSaveThem(t *testing.T) {
	for name, text := range map[string]string{
		"plain":           ingress,
		"Windows":         "\ufeff" + strings.ReplaceAll(ingress, "\n", "\r\n"),
		"UTF-16":          "\xff\xfe" + strings.Join(strings.Split(ingress, ""), "\x00") + "\x00",
		"unquoted code":   strings.ReplaceAll(ingress, `"`, ""),
		"literal block":   strings.ReplaceAll(ingress, ">", "|"),
		"other documents": "---\n# nothing\n---\nkind: Widget\ndata: [1]\nitems: 2\n---\n" + otherIngress + "---\n" + ingress + "---\n",
		"List":            "kind: List\nitems:\n- " + strings.ReplaceAll(ingress, "\n", "\n  "),
		"JSON":            `{"kind": "Ingress", ` + metadataJSON + `}`,
		"JSON escapes":    `{"kind": "Ingress", "spec": "\ud83d\ude00", ` + strings.ReplaceAll(metadataJSON, "/", `\/`) + `}`,
		"a JSON stream":   `{"kind": "Service"} {"kind": "Ingress", ` + metadataJSON + `}`,
		"a typed List":    `{"kind": "IngressList", "items": [{` + metadataJSON + `}]}`,
	} {
		_, stdout, stderr := command(t, "--print=rules", "--ingress-name=web/shop", "--ingress", writeTemp(t, text))
		require.Empty(t, stderr, name)
		require.Equal(t, "allow 10.0.0.0/8;\nallow 192.0.2.7;\ndeny all code=511;\n", stdout, name)
	}
}

func TestAManifestThatCouldOpenTheSite(t *testing.T) {
	for want, text := range map[string]string{
		`a comma is missing after "10.0.0.0/8"`: strings.Replace(ingress, ",", "", 1),
		"did you mean":                          strings.ReplaceAll(ingress, "nginx.ingress", "ingress"),
		"everyone would be permitted":           strings.Replace(ingress, "annotations", "annotation", 1),
		`one of ["web/shop" "web/blog"]`:        ingress + "---\n" + otherIngress,
		"already defined":                       ingress + "    nginx.ingress.kubernetes.io/allowlist-source-range: 0.0.0.0/0\n",
		"line 6":                                "kind: Ingress\nmetadata:\n  annotations:\n    a: b\n    c:\n    - 10.0.0.0/8\n",
	} {
		status, stdout, stderr := command(t, "--print=rules", "--ingress", writeTemp(t, text))
		require.Equal(t, 1, status, want)
		require.Contains(t, stderr, want)
		require.Empty(t, stdout)
	}
}
