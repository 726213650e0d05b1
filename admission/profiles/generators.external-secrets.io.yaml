# external-secrets at cc5bfbc.
fields:
- kind: ACRAccessToken
  path: spec.registry
- kind: BeyondtrustWorkloadCredentialsDynamicSecret
  path: spec.provider.server.apiUrl
- kind: CloudsmithAccessToken
  path: spec.apiUrl
- kind: ClusterGenerator
  path:
  - spec.generator.acrAccessTokenSpec.registry
  - spec.generator.beyondtrustWorkloadCredentialsDynamicSecretSpec.provider.server.apiUrl
  - spec.generator.cloudsmithAccessTokenSpec.apiUrl
  - spec.generator.gcrAccessTokenSpec.auth.workloadIdentityFederation.externalTokenEndpoint
  - spec.generator.githubAccessTokenSpec.url
  - spec.generator.gitlabDeployTokenSpec.url
  - spec.generator.grafanaSpec.url
  - spec.generator.quayAccessTokenSpec.url
  - spec.generator.vaultDynamicSecretSpec.provider.server
  - spec.generator.webhookSpec.url
- kind: GCRAccessToken
  path: spec.auth.workloadIdentityFederation.externalTokenEndpoint
- kind: [GithubAccessToken, GitlabDeployToken, Grafana, QuayAccessToken, Webhook]
  path: spec.url
- kind: VaultDynamicSecret
  path: spec.provider.server
- kind: Fake
  ignore: true
  path: spec.data
