# Flux: image-reflector-controller at debe2aa.
fields:
# The part before the first slash is checked as the host, so write docker.io/library/alpine for alpine.
- kind: ImageRepository
  path: spec.image
