# KEDA at 8b4f083. A scaler can also take its address from the environment (hostFromEnv), from a
# TriggerAuthentication's Secret, or from an encoded cloudID. Admission sees none of those.
fields:
- kind: [ScaledObject, ScaledJob]
  path:
  - spec.triggers[].metadata.activeDirectoryEndpoint
  - spec.triggers[].metadata.address
  - spec.triggers[].metadata.addresses
  - spec.triggers[].metadata.adminURL
  - spec.triggers[].metadata.appInsightsResourceURL
  - spec.triggers[].metadata.awsEndpoint
  - spec.triggers[].metadata.azureResourceManagerEndpoint
  - spec.triggers[].metadata.bootstrapServers
  - spec.triggers[].metadata.connectionString
  - spec.triggers[].metadata.endpoint
  - spec.triggers[].metadata.endpoints
  - spec.triggers[].metadata.githubApiURL
  - spec.triggers[].metadata.logAnalyticsResourceURL
  - spec.triggers[].metadata.managementEndpoint
  - spec.triggers[].metadata.metricsURL
  - spec.triggers[].metadata.natsServerMonitoringEndpoint
  - spec.triggers[].metadata.nsqLookupdHTTPAddresses
  - spec.triggers[].metadata.oauthTokenURI
  - spec.triggers[].metadata.organizationURL
  - spec.triggers[].metadata.prometheusAddress
  - spec.triggers[].metadata.scalerAddress
  - spec.triggers[].metadata.server
  - spec.triggers[].metadata.serverAddress
  - spec.triggers[].metadata.serverURL
  - spec.triggers[].metadata.solaceSempBaseURL
  - spec.triggers[].metadata.swiftURL
  - spec.triggers[].metadata.url
- kind: [ScaledObject, ScaledJob]
  portField: port
  path: spec.triggers[].metadata.clusterIPAddress
- kind: [ScaledObject, ScaledJob]
  portField: port
  unless: {'spec.triggers[].type': [clickhouse, mssql]}
  path: spec.triggers[].metadata.host
- kind: [ScaledObject, ScaledJob]
  portField: port
  port: 9000
  when: {'spec.triggers[].type': clickhouse}
  path: spec.triggers[].metadata.host
- kind: [ScaledObject, ScaledJob]
  portField: port
  port: 1433
  when: {'spec.triggers[].type': mssql}
  path: spec.triggers[].metadata.host
# Redis has a list of ports beside its hosts, so these are checked on the usual port.
- kind: [ScaledObject, ScaledJob]
  port: 6379
  unless: {'spec.triggers[].type': [redis-sentinel, redis-sentinel-streams]}
  path: spec.triggers[].metadata.hosts
- kind: [ScaledObject, ScaledJob]
  port: 26379
  when: {'spec.triggers[].type': [redis-sentinel, redis-sentinel-streams]}
  path: spec.triggers[].metadata.hosts
- kind: [ScaledObject, ScaledJob]
  pattern: 'https?://(<<managementEndpoint>>|\{\{\.ManagementEndpoint\}\})/.*'
  form: url-or-host
  path:
  - spec.triggers[].metadata.restApiTemplate
  - spec.triggers[].metadata.restAPITemplate
# An Azure host is a name and a suffix. The suffix is checked as a host, and the name must be one label.
- kind: [ScaledObject, ScaledJob]
  path:
  - spec.triggers[].metadata.endpointSuffix
  - spec.triggers[].metadata.storageEndpointSuffix
- kind: [ScaledObject, ScaledJob]
  pattern: '[\w-]*'
  path:
  - spec.triggers[].metadata.accountName
  - spec.triggers[].metadata.eventHubNamespace
  - spec.triggers[].metadata.storageAccountName
- kind: [ScaledObject, ScaledJob]
  pattern: '[\w-]*'
  when: {'spec.triggers[].type': azure-servicebus}
  path: spec.triggers[].metadata.namespace
# The audiences of tokens, and the pod of a job.
- kind: [ScaledObject, ScaledJob]
  ignore: true
  path:
  - spec.triggers[].metadata.azureManagedPrometheusResourceURL
  - spec.triggers[].metadata.eventHubResourceURL
  - spec.jobTargetRef
- kind: [TriggerAuthentication, ClusterTriggerAuthentication]
  path:
  - spec.azureKeyVault.cloud.activeDirectoryEndpoint
  - spec.azureKeyVault.podIdentity.identityAuthorityHost
  - spec.azureKeyVault.vaultUri
  - spec.hashiCorpVault.address
  - spec.oauth2.tokenUrl
  - spec.podIdentity.identityAuthorityHost
# The audience of a token, and a setting that only Azure reads.
- kind: [TriggerAuthentication, ClusterTriggerAuthentication]
  ignore: true
  path:
  - spec.awsSecretManager.podIdentity.identityAuthorityHost
  - spec.azureKeyVault.cloud.keyVaultResourceURL
  - spec.gcpSecretManager.podIdentity.identityAuthorityHost
