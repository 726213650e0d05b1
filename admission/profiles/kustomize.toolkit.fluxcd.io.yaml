# Flux: kustomize-controller at 186fb3b.
fields:
# These go into the objects that it applies.
- kind: Kustomization
  ignore: true
  path:
  - spec.commonMetadata
  - spec.images
  - spec.patches
  - spec.postBuild
