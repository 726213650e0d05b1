# The controller gets a Secret by name, and never lists or watches them. To narrow
# this further, replace the binding with a RoleBinding in each namespace that uses
# remoteControl.tls.secretName, or drop this file if none does.
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: ntn-controller-credentials
rules:
  - apiGroups: [""]
    resources: [secrets]
    verbs: [get]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: ntn-controller-credentials
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: ClusterRole
  name: ntn-controller-credentials
subjects:
  - kind: ServiceAccount
    name: ntn-controller
    namespace: ntn-system
