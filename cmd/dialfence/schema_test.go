package main

import (
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/dialfence/dialfence/netutil/policyfile"
)

// A real validator tests the schema itself, in test/interop/schema.
func TestSchema(t *testing.T) {
	require.Equal(t, result{exitOK, string(policyfile.Schema()), ""}, runCommand(t, "", "schema"))
}
