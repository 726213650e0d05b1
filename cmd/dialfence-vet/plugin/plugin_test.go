package plugin

import (
	"testing"

	"github.com/golangci/plugin-module-register/register"
	"github.com/stretchr/testify/require"
	"golang.org/x/tools/go/analysis"
)

func TestRegistration(t *testing.T) {
	newPlugin, err := register.GetPlugin("dialfence")
	require.NoError(t, err)

	for baseline, settings := range map[string]any{"": nil, "vet.baseline": map[string]any{"baseline": "vet.baseline"}} {
		plugin, err := newPlugin(settings)
		require.NoError(t, err)
		require.Equal(t, register.LoadModeTypesInfo, plugin.GetLoadMode())
		analyzers, err := plugin.BuildAnalyzers()
		require.NoError(t, err)
		require.NoError(t, analysis.Validate(analyzers))
		require.Equal(t, baseline, analyzers[0].Flags.Lookup("baseline").Value.String())
	}

	plugin, err := newPlugin(map[string]any{"guarded-default-transport": true})
	require.NoError(t, err)
	analyzers, err := plugin.BuildAnalyzers()
	require.NoError(t, err)
	require.Equal(t, "true", analyzers[0].Flags.Lookup("guarded-default-transport").Value.String())

	_, err = newPlugin(map[string]any{"basline": "vet.baseline"})
	require.ErrorContains(t, err, `unknown field "basline"`)
}
