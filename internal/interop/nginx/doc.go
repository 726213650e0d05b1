// Package nginx tests package denycode against real nginx: its own allow and deny,
// its configuration parser, and the configuration that denycode renders for it.
package nginx
