# cert-manager at 2d0d7f7.
fields:
- kind: [Issuer, ClusterIssuer]
  path:
  - spec.acme.server
  - spec.acme.solvers[].dns01.acmeDNS.host
  - spec.acme.solvers[].dns01.akamai.serviceConsumerDomain
  - spec.acme.solvers[].dns01.nameservers[]
  - spec.vault.server
  - spec.venafi.cloud.url
  - spec.venafi.ngts.tokenEndpoint
  - spec.venafi.ngts.url
  - spec.venafi.tpp.url
- kind: [Issuer, ClusterIssuer]
  port: 53
  path: spec.acme.solvers[].dns01.rfc2136.nameserver
# These are written into certificates.
- kind: [Issuer, ClusterIssuer]
  ignore: true
  path:
  - spec.ca
  - spec.selfSigned
- kind: Certificate
  ignore: true
  path:
  - spec.commonName
  - spec.dnsNames
  - spec.ipAddresses
  - spec.uris
