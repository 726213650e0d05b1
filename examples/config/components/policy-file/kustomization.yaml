# Takes the policy from policy.yaml in place of the flag. The ConfigMap keeps its
# name, so that a change is reloaded without a restart.
apiVersion: kustomize.config.k8s.io/v1alpha1
kind: Component
configMapGenerator:
  - name: ntn-controller-policy
    namespace: ntn-system
    files: [policy.yaml]
    options:
      disableNameSuffixHash: true
patches:
  - target: {kind: Deployment, name: ntn-controller}
    patch: |
      - op: replace
        path: /spec/template/spec/containers/0/args/0
        value: --policy-file=/etc/ntn-controller/policy.yaml
      - op: add
        path: /spec/template/spec/containers/0/volumeMounts
        value: [{name: policy, mountPath: /etc/ntn-controller, readOnly: true}]
      - op: add
        path: /spec/template/spec/volumes
        value: [{name: policy, configMap: {name: ntn-controller-policy}}]
