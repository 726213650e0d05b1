# admission-policy.yaml is for the policy flags in manager/deployment.yaml. When they
# change, replace the file with the output of
#   ntn-controller admission-policy <the controller's flags>
apiVersion: kustomize.config.k8s.io/v1alpha1
kind: Component
resources:
  - admission-policy.yaml
