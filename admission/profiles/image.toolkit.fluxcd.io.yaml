# Flux: image-reflector-controller at debe2aa.
fields:
- kind: ImageRepository
  path: spec.image
