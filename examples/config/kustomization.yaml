# kubectl apply -k examples/config
# Set the image below, and the allowlist in manager/deployment.yaml.
apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
resources:
  - crd/ntn.example.com_ntncellconfigs.yaml
  - manager/namespace.yaml
  - rbac/service-account.yaml
  - rbac/controller.yaml
  - rbac/credentials.yaml
  - rbac/fetch-state.yaml
  - rbac/leader-election.yaml
  - rbac/tenant.yaml
  - manager/deployment.yaml
images:
  - name: ntn-controller
    newName: ntn-controller
    newTag: dev
# Opt in to these. The first two must be generated again for your cluster and allowlist.
# components:
#   - components/network-policy
#   - components/admission-policy
#   - components/policy-file
