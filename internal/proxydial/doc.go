// Package proxydial connects through HTTP, HTTPS and SOCKS5 proxies. It parses
// proxy URLs, reads the proxy environment variables, chooses the proxy for a
// target, and speaks CONNECT and SOCKS5 on a connection that the caller opens.
// It knows nothing of policies.
package proxydial
