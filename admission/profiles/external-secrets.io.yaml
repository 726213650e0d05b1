# external-secrets at cc5bfbc.
fields:
- kind: [SecretStore, ClusterSecretStore]
  path:
  - spec.provider.akeyless.akeylessGWApiURL
  - spec.provider.azurekv.customCloudConfig.activeDirectoryEndpoint
  - spec.provider.azurekv.customCloudConfig.resourceManagerEndpoint
  - spec.provider.azurekv.vaultUrl
  - spec.provider.barbican.authURL
  - spec.provider.beyondtrust.server.apiUrl
  - spec.provider.beyondtrustworkloadcredentials.server.apiUrl
  - spec.provider.bitwardensecretsmanager.apiURL
  - spec.provider.bitwardensecretsmanager.bitwardenServerSDKURL
  - spec.provider.bitwardensecretsmanager.identityURL
  - spec.provider.chef.serverUrl
  - spec.provider.conjur.url
  - spec.provider.dvls.serverUrl
  - spec.provider.fortanix.apiUrl
  - spec.provider.gcpsm.auth.workloadIdentityFederation.externalTokenEndpoint
  - spec.provider.github.uploadURL
  - spec.provider.gitlab.url
  - spec.provider.ibm.auth.containerAuth.iamEndpoint
  - spec.provider.ibm.auth.secretRef.iamEndpoint
  - spec.provider.ibm.serviceUrl
  - spec.provider.nebiusmysterybox.apiDomain
  - spec.provider.onepassword.connectHost
  - spec.provider.openBao.server
  - spec.provider.ovh.server
  - spec.provider.passbolt.host
  - spec.provider.previder.baseUri
  - spec.provider.scaleway.apiUrl
  - spec.provider.secretserver.serverURL
  - spec.provider.senhasegura.url
  - spec.provider.vault.server
  - spec.provider.webhook.url
  - spec.provider.yandexcertificatemanager.apiEndpoint
  - spec.provider.yandexlockbox.apiEndpoint
- kind: [SecretStore, ClusterSecretStore]
  port: 8714
  path: spec.provider.passworddepot.host
# These have a default in the CRD.
- {kind: [SecretStore, ClusterSecretStore], path: spec.provider.crd.server.url, default: 'kubernetes.default'}
- {kind: [SecretStore, ClusterSecretStore], path: spec.provider.github.url, default: 'https://github.com/'}
- {kind: [SecretStore, ClusterSecretStore], path: spec.provider.infisical.hostAPI, default: 'https://app.infisical.com/api'}
- {kind: [SecretStore, ClusterSecretStore], path: spec.provider.kubernetes.server.url, default: 'kubernetes.default'}
- {kind: [SecretStore, ClusterSecretStore], path: spec.provider.ngrok.apiUrl, default: 'https://api.ngrok.com'}
- {kind: [SecretStore, ClusterSecretStore], path: spec.provider.onboardbase.apiHost, default: 'https://public.onboardbase.com/api/v1/'}
- {kind: [SecretStore, ClusterSecretStore], path: spec.provider.pulumi.apiUrl, default: 'https://api.pulumi.com/api/esc'}
# Delinea's URL is this template, filled in with the tenant and the top-level domain.
- kind: [SecretStore, ClusterSecretStore]
  pattern: 'https://%s\.secretsvaultcloud\.%s/.*'
  form: url-or-host
  path: spec.provider.delinea.urlTemplate
- kind: [SecretStore, ClusterSecretStore]
  pattern: '[\w-]*'
  path: spec.provider.delinea.tenant
- kind: [SecretStore, ClusterSecretStore]
  pattern: '(com|eu|ca|com\.au)?'
  path: spec.provider.delinea.tld
# No client connects to these.
- kind: [SecretStore, ClusterSecretStore]
  ignore: true
  path:
  - spec.provider.azurekv.customCloudConfig.keyVaultEndpoint
  - spec.provider.fake
# These go into the Secrets that it writes.
- kind: ExternalSecret
  ignore: true
  path: spec.target.template
- kind: ClusterExternalSecret
  ignore: true
  path: spec.externalSecretSpec.target.template
- kind: PushSecret
  ignore: true
  path:
  - spec.data[].metadata
  - spec.dataTo[].metadata
  - spec.template
- kind: ClusterPushSecret
  ignore: true
  path:
  - spec.pushSecretSpec.data[].metadata
  - spec.pushSecretSpec.dataTo[].metadata
  - spec.pushSecretSpec.template
