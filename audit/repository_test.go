package audit_test

import "testing"

func TestWhatTheKubeletPullsIsNoDestination(t *testing.T) {
	requireFinds(t, map[string]string{
		"registryHost: " + text + ", imagePullSecrets: {}":                             "",
		"imageRegistryURL: " + text + ", imagePullPolicy: {}":                          "",
		"mirrorRegistryHost: " + described("The registry to pull images from."):        "",
		"registry: " + described("Defaults to images.example.com."):                    "",
		"agentImage: " + described("A URI for the agent's image."):                     "",
		"repository: " + described("The image repository.") + ", imagePullSecrets: {}": "",

		"registryHost: " + text:                                               "spec.registryHost=url-or-host",
		"schemaRegistryURL: " + text + ", imagePullSecrets: {}":               "spec.schemaRegistryURL=url",
		"diskImage: " + described("The disk, e.g. https://example.com/a.img"): "spec.diskImage=url-or-host",
	})
}

func TestSourcesAndArtifactsAreDestinations(t *testing.T) {
	requireFinds(t, map[string]string{
		"repositories: " + described("More Maven repositories.") + ", pullPolicy: {}": "spec.repositories=url-or-host",
		"sourceRepo: " + text: "spec.sourceRepo=url-or-host",
		"inputRef: " + described("The OCI reference to the input."):   "spec.inputRef=url-or-host",
		"reference: " + described("The full OCI artifact reference."): "spec.reference=url-or-host",
		"inputRef: " + described("A reference to the input."):         "",
	})
}
