// Package policytable evaluates the admission table of random policies in Kubernetes' own CEL.
package policytable
