# Flux: helm-controller at 0f61a86.
fields:
# These go into the objects that it applies.
- kind: HelmRelease
  ignore: true
  path:
  - spec.commonMetadata
  - spec.postRenderers
  - spec.values
