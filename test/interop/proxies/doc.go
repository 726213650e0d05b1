// Package proxies tests package denycode against real reverse proxies: its parser
// against nginx's, the configuration that it renders for nginx, HAProxy and Traefik,
// and the manual's forward-auth recipes for Traefik, Caddy and nginx.
package proxies
