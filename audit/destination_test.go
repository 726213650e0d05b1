package audit_test

import (
	"testing"

	"github.com/stretchr/testify/require"
)

const text = "{type: string}"

func described(description string) string {
	return `{type: string, description: "` + description + `"}`
}

// requireFinds audits a CRD for each key of cases, which is the properties of its spec.
func requireFinds(t *testing.T, cases map[string]string) {
	t.Helper()
	for properties, want := range cases {
		require.Equal(t, want, summarize(mustRead(t, crdWith(properties))), properties)
	}
}

func TestHostnameOrIPNeedsASignOfAServer(t *testing.T) {
	requireFinds(t, map[string]string{
		"hostname: " + text: "",
		"ipAddress: " + described("The IP address of the interface."): "",

		"hostname: " + text + ", port: {}":                 "spec.hostname=host:spec.port",
		"ipAddress: " + text + ", username: {}":            "spec.ipAddress=url-or-host",
		"fqdn: " + described("The FQDN of the server."):    "spec.fqdn=url-or-host",
		"database: {properties: {hostname: " + text + "}}": "spec.database.hostname=url-or-host",
		"ldapHostname: " + text:                            "spec.ldapHostname=url-or-host",
		"host: " + text:                                    "spec.host=url-or-host",
	})
}

func TestWhereTheWorkloadIsServedIsNoDestination(t *testing.T) {
	requireFinds(t, map[string]string{
		"host: " + described("The UI's host. Without it there is no Ingress resource."): "",
		"host: " + text + ", ingressClassName: {}":                                      "",
		"adminIngress: {properties: {host: " + text + "}}":                              "",
		"publicBaseURL: " + text + ", frontendURL: " + text:                             "",
		"endpoint: " + described("The gRPC endpoint. Defaults to 0.0.0.0:4317."):        "",
		"endpoint: {type: string, default: '0.0.0.0:4317'}":                             "",

		"host: " + text + ", ingressClassName: {}, password: {}": "spec.host=url-or-host",
		"publicKeyURL: " + text:                                  "spec.publicKeyURL=url",
	})
}

func TestWhatPeopleAreShownIsNoDestination(t *testing.T) {
	requireFinds(t, map[string]string{
		"helpURL: " + text + ", thumbnailURL: " + text:          "",
		"url: " + described("It is displayed in the footer."):   "",
		"url: " + described("The website of the team."):         "",
		"banner: {properties: {url: " + text + "}}":             "",
		"url: " + described("The URL, as shown in the portal."): "spec.url=url",
	})
}

func TestOtherAddressesAreNoDestinations(t *testing.T) {
	requireFinds(t, map[string]string{
		"pciAddress: " + text + ", fromAddress: " + text:              "",
		"knownHosts: " + text:                                         "",
		"address: " + described("The address to assign to the pod."):  "",
		"adminHost: " + described("The host from which to log in."):   "",
		"endpoint: " + described("Endpoint is the path to request."):  "",
		"images: {properties: {proxy: " + text + "}}":                 "",
		"bucket: {type: string, pattern: '^(s3://)?[a-z]+$'}":         "",
		"location: " + described("https://example.com/time-zones"):    "",
		"issuer: " + described("The URL for the iss claim of a JWT."): "",
	})
}

func TestNamesThatGoOnAfterTheDestinationWord(t *testing.T) {
	requireFinds(t, map[string]string{
		"serverList: {items: " + text + "}": "spec.serverList[]=url-or-host",
		"server2: " + text:                  "spec.server2=url-or-host",
		"endpointForAgents: " + text:        "spec.endpointForAgents=url-or-host",
		"timeoutForServer: " + text:         "",
	})
}

func TestIssuersPeersAndRepositories(t *testing.T) {
	requireFinds(t, map[string]string{
		"issuer: " + described("The provider's token endpoint."):     "spec.issuer=url-or-host",
		"extraPeers: {items: " + text + "}":                          "spec.extraPeers[]=url-or-host",
		"gitRepo: " + text:                                           "spec.gitRepo=url-or-host",
		"repository: " + text + ", branch: {}":                       "spec.repository=url-or-host",
		"helm: {properties: {repositories: {items: " + text + "}}}":  "spec.helm.repositories[]=url-or-host",
		"host: " + described("The name of the host that stores it."): "spec.host=url-or-host",

		"issuer: " + text: "",
		"repository: " + text + ", branch: {}, owner: {}": "",
	})
}

func TestAComponentIsNotMistakenForAPod(t *testing.T) {
	requireFinds(t, map[string]string{
		"agent: {properties: {containers: {}, hostAliases: {}, url: " + text + "}}":         "spec.agent.url=url",
		"agent: {properties: {name: {}, image: {}, livenessProbe: {}, url: " + text + "}}":  "spec.agent.url=url",
		"pod: {properties: {containers: {}, ephemeralContainers: {}, host: " + text + "}}":  "",
		"main: {properties: {image: {}, terminationMessagePath: {}, server: " + text + "}}": "",
	})
}

func TestADescriptionOfDialingOutweighsTheName(t *testing.T) {
	requireFinds(t, map[string]string{
		"externalURL: " + described("The connection string of the database."): "spec.externalURL=url",
		"callbackURL: " + described("The URL to post results to."):            "spec.callbackURL=url",
		"static: " + described("The hosts to probe."):                         "spec.static=url-or-host",

		"externalURL: " + described("The URL of the console."):           "",
		"key: " + described("The key that has the connection string."):   "",
		"urlParameters: " + described("Appended to the connection URL."): "",
	})
}

func TestAPassingWordDoesNotOutweighTheName(t *testing.T) {
	requireFinds(t, map[string]string{
		"proxyURL: " + described("For a server whose certificate has no IP SAN."):  "spec.proxyURL=url",
		"tokenEndpoint: " + described("It is matched against the credentials."):    "spec.tokenEndpoint=url-or-host",
		"hubAddress: " + described("The externally reachable address of the hub."): "spec.hubAddress=url-or-host",
		"gitRepository: " + text + ", owner: {}, imagePullPolicy: {}":              "spec.gitRepository=url-or-host",
	})
}

func TestTheSubjectOfADescription(t *testing.T) {
	requireFinds(t, map[string]string{
		"array: " + described("Array is the storage array hostname."):              "spec.array=url-or-host",
		"array: " + described("Array is the DNS name or IP address of the array."): "spec.array=url-or-host",
		"array: " + described("Hostname or IP of the array."):                      "spec.array=url-or-host",
		"themes: " + described("Extra theme URIs for the editor."):                 "spec.themes=url-or-host",
		"site: " + described("The site, e.g. eu.example.com."):                     "spec.site=url-or-host",

		"retries: " + described("Retries for the endpoint."):                           "",
		"from: " + described("The sender address."):                                    "",
		"href: " + described("The URL of the link."):                                   "",
		"greeting: " + described("The hostname to identify with."):                     "",
		"hostname: " + described("The device's name (defaults to the instance name)."): "",
	})
}

func TestSeeds(t *testing.T) {
	const list = "{items: " + text + "}"
	requireFinds(t, map[string]string{
		"seeds: " + list: "spec.seeds[]=url-or-host",

		"seed: " + described("For the random number generator."): "",
		"targets: " + list: "",
		"targets: " + list + ", labels: {}, dnsName: {}": "",
	})
}

func TestAnApplicationsOwnAddressIsNoDestination(t *testing.T) {
	requireFinds(t, map[string]string{
		"expose: {properties: {host: " + text + "}}":                        "",
		"hostname: {properties: {adminURL: " + text + "}}":                  "",
		"externalDocs: {properties: {url: " + text + "}}":                   "",
		"host: " + described("Where the service is exposed."):               "",
		"hosts: " + described("The public host names to protect."):          "",
		"uiHost: " + described("The public host name of the UI."):           "",
		"loginURL: " + described("A URL to redirect browsers to."):          "",
		"url: " + described("The team's homepage."):                         "",
		"rootUrl: " + text + ", redirectUris: {}":                           "",
		"resource: {properties: {scopes: {}, uris: {items: " + text + "}}}": "",

		"jwksUrl: " + text + ", redirectUris: {}": "spec.jwksUrl=url",
		"baseURL: " + text + ", redirectURI: {}":  "spec.baseURL=url",
	})
}

func TestAMapNamedForOneServerHoldsItsSettings(t *testing.T) {
	requireFinds(t, map[string]string{
		"smtpServer: {additionalProperties: " + text + "}":  "spec.smtpServer?",
		"smtpServers: {additionalProperties: " + text + "}": "spec.smtpServers{}=url-or-host",
	})
}

func TestAQualifierThatServersAlsoHaveRulesNothingOut(t *testing.T) {
	requireFinds(t, map[string]string{
		"callbackURL: " + text:                                              "spec.callbackURL=url",
		"contactHosts: " + text:                                             "spec.contactHosts=url-or-host",
		"watchedEndpoint: " + text:                                          "spec.watchedEndpoint=url-or-host",
		"websiteURL: " + text:                                               "spec.websiteURL=url",
		"mailAddress: " + text + ", mailPort: {}":                           "spec.mailAddress=host:spec.mailPort",
		"links: {items: {properties: {host: " + text + "}}}":                "spec.links[].host=url-or-host",
		"retention: {properties: {archiveURL: " + text + "}}":               "spec.retention.archiveURL=url",
		"host: " + described("The server, which has to match its key."):     "spec.host=url-or-host",
		"host: " + described("The servers to use, or the name of a group."): "spec.host=url-or-host",
		"url: " + described("URL is the path to the archive."):              "spec.url=url",
		"master: {properties: {hostname: " + text + "}}":                    "spec.master.hostname=url-or-host",

		"server: " + described("Server is the name of a group."):                                  "",
		"hostName: " + described("The UI's name. It is set on the Ingress/Route.") + ", port: {}": "",
		"request: {properties: {locality: {}, postalCode: {}, address: " + text + "}}":            "",
	})
}

func TestDestinationsWithoutAnAddressWordAtTheEnd(t *testing.T) {
	requireFinds(t, map[string]string{
		"hostAndPorts: {items: " + text + "}":                        "spec.hostAndPorts[]=url-or-host",
		"collectors: " + described("The server list for telemetry."): "spec.collectors=url-or-host",

		"hostPorts: {items: " + text + "}":                           "",
		"path: " + described("The UI's root, as in https://a/path."): "",
		"key: " + described("The key whose value is a URL."):         "",
	})
}

func TestWhatTheKubeletPullsIsNoDestination(t *testing.T) {
	requireFinds(t, map[string]string{
		"registryHost: " + text + ", imagePullSecrets: {}":                             "",
		"imageRegistryURL: " + text + ", imagePullPolicy: {}":                          "",
		"mirrorRegistryHost: " + described("The registry to pull images from."):        "",
		"registry: " + described("Defaults to images.example.com."):                    "",
		"agentImage: " + described("A URI for the agent's image."):                     "",
		"repository: " + described("The image repository.") + ", imagePullSecrets: {}": "",

		"registryHost: " + text:                                 "spec.registryHost=url-or-host",
		"schemaRegistryURL: " + text + ", imagePullSecrets: {}": "spec.schemaRegistryURL=url",
	})
}

func TestSourcesAreDestinations(t *testing.T) {
	requireFinds(t, map[string]string{
		"repositories: " + described("More Maven repositories.") + ", pullPolicy: {}": "spec.repositories=url-or-host",
		"sourceRepo: " + text: "spec.sourceRepo=url-or-host",
		"inputRef: " + described("A reference to the input."): "",
	})
}
