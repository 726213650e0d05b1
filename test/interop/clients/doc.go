// Package clients tests the Dialer with other people's clients and proxies,
// against real servers on loopback. docs/clients.md quotes these tests.
package clients
