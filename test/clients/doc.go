// Package clients tests the recipes of docs/clients.md for database, messaging,
// cloud, Git and registry clients, with the real clients and servers on loopback.
// Each trap that the page names is a test too, so it fails when a client changes.
// It also checks the grammar of destinations against these clients' own parsers.
//
// It is a module of its own, so that the clients' dependencies raise no versions
// elsewhere. The recipes for net/http, gRPC, WebSocket, Prometheus, client-go,
// Google's APIs and OTLP are tested in test/interop/clients.
package clients
