package ingressnginx_test

import (
	"testing"

	"github.com/stretchr/testify/require"
)

func TestSnippets(t *testing.T) {
	for snippet, want := range map[string]bool{
		`more_set_headers "Content-Security-Policy: a; deny b";`: false,
		"# deny all;\nexpires 1h; proxy_read_timeout 5s;\n":      false,
		"add_header X 'it\\'s'; # it's fine":                     false,
		"add_header X a#b; deny all;":                            true,
		"add_header X it's; deny all; add_header Y it's;":        true,
		"# it's\ndeny all;\n# it's":                              true,
		`"deny" all;`:                                            true,
		`if ($remote_addr != 10.0.0.1) { return 403; }`:          true,
		"include /etc/nginx/office.conf;":                        true,
		"real_ip_header CF-Connecting-IP;":                       true,
	} {
		warnings := inspect(ingress(t, "shop", wholeSite, keys{"configuration-snippet": snippet}))[0].Warnings
		require.Equal(t, want, len(warnings) > 0, snippet)
	}
}
