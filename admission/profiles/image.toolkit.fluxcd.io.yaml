# Flux: image-reflector-controller at debe2aa.
fields:
- kind: ImageRepository
  form: registry
  path: spec.image
