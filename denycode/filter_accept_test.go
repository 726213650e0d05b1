package denycode_test

import (
	"encoding/json"
	"net/http"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
)

var wantsJSON = map[string]bool{
	"":                                  false,
	"*/*":                               false,
	"text/plain":                        false,
	"image/png":                         false,
	"application/json":                  true,
	"Application/Problem+JSON":          true,
	"application/*":                     true,
	"application/json; charset=utf-8":   true,
	"application/json, text/plain, */*": true,
	"text/html\napplication/json":       true,
	"application/json;q=0":              false,
	"application/json;q=0.5, text/*":    false,
	"application/json;q=0.5, */*":       false,
	"application/json, */*;q=0.1":       true,
	"text/plain;q=0, */*":               true,
	"application/json;q=NaN":            true,

	"application/problem+json;q=0, application/json":                  false,
	"text/html,application/xhtml+xml,application/xml;q=0.9,*/*;q=0.8": false,
}

func TestAccept(t *testing.T) {
	handler := newFilter(t, "deny all;", nil).Handler(nothing)
	for accept, want := range wantsJSON {
		w := serve(handler, "10.0.0.1:1", http.Header{"Accept": strings.Split(accept, "\n")})
		require.Equal(t, want, json.Valid(w.Body.Bytes()), accept)
	}
}

func FuzzAccept(f *testing.F) {
	for accept := range wantsJSON {
		f.Add(accept)
	}
	handler := newFilter(f, "deny all;", nil).Handler(nothing)
	f.Fuzz(func(t *testing.T, accept string) {
		w := serve(handler, "10.0.0.1:1", http.Header{"Accept": strings.Split(accept, "\n")})
		require.Equal(t, 403, w.Code)
		require.Equal(t, w.Header().Get("Content-Type") == "application/problem+json", json.Valid(w.Body.Bytes()))
	})
}
