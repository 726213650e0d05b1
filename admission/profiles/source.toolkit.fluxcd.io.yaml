# Flux: source-controller at 39b711b.
fields:
- kind: [GitRepository, HelmRepository, OCIRepository]
  path: spec.url
- kind: Bucket
  path: spec.sts.endpoint
- kind: Bucket
  unless: {spec.insecure: true}
  path: spec.endpoint
- kind: Bucket
  when: {spec.insecure: true}
  port: 80
  path: spec.endpoint
# These are compared with a signature.
- kind: [HelmChart, OCIRepository]
  ignore: true
  path: spec.verify.matchOIDCIdentity
