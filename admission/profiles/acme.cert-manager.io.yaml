# cert-manager at 2d0d7f7. Its HTTP-01 self-check also fetches from spec.dnsName on port 80. That is
# left unguarded, since the policy would have to list the name of every certificate.
fields:
- kind: Challenge
  path:
  - spec.authorizationURL
  - spec.url
  - spec.solver.dns01.acmeDNS.host
  - spec.solver.dns01.akamai.serviceConsumerDomain
  - spec.solver.dns01.nameservers[]
- kind: Challenge
  port: 53
  path: spec.solver.dns01.rfc2136.nameserver
