# network-policy.yaml is an example: its API server, 192.0.2.1, is a placeholder, and
# would cut the controller off from yours. Replace the file with the output of
#   ntn-controller network-policy <the controller's flags>
apiVersion: kustomize.config.k8s.io/v1alpha1
kind: Component
resources:
  - network-policy.yaml
