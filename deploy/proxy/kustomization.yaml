# Runs dialfence proxy beside an operator, and leaves the operator no other way out.
# docs/install.md walks through it. Change the values marked EDIT, here and in
# network-policy-operator.yaml, and write your policy in policy.yaml.
apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
namespace: operator-system # EDIT: the operator's namespace
images:
  - name: dialfence
    newName: registry.example.com/dialfence # EDIT: ghcr.io/dialfence/dialfence, or the image that you built from Dockerfile
    newTag: dev # EDIT
resources:
  - deployment.yaml
  - service.yaml
  - disruption-budget.yaml
  - network-policy-operator.yaml
  - network-policy-proxy.yaml
configMapGenerator:
  - name: dialfence-proxy
    files: [policy.yaml]
    options:
      disableNameSuffixHash: true # a new policy is reloaded, and does not restart the pods
replacements:
  # Exactly the pods that are confined to the proxy may reach it.
  - source: {kind: NetworkPolicy, name: dialfence-operator-egress, fieldPath: spec.podSelector}
    targets:
      - select: {kind: NetworkPolicy, name: dialfence-proxy-ingress}
        fieldPaths: [spec.ingress.0.from.0.podSelector]
