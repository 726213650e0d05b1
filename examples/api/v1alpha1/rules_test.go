package v1alpha1_test

import (
	"os"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/dialfence/dialfence/examples/api/v1alpha1"
)

func TestEveryFieldHasARule(t *testing.T) {
	crd, err := os.ReadFile("../../config/crd/ntn.example.com_ntncellconfigs.yaml")
	require.NoError(t, err)
	require.NoError(t, v1alpha1.Rules.CheckCoverage(crd))

	const indent = "\n                  "
	grown := strings.Replace(string(crd), indent+"nci:", indent+"pci: {type: integer}"+indent+"nci:", 1)
	require.ErrorContains(t, v1alpha1.Rules.CheckCoverage([]byte(grown)), "spec.cellID.pci")
}
