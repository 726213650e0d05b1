apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: ntn-controller
rules:
  - apiGroups: [ntn.example.com]
    resources: [ntncellconfigs]
    verbs: [list, watch]
  - apiGroups: [ntn.example.com]
    resources: [ntncellconfigs/status]
    verbs: [patch]
  - apiGroups: [""]
    resources: [services]
    verbs: [list, watch]
  - apiGroups: [events.k8s.io]
    resources: [events]
    verbs: [create, patch]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: ntn-controller
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: ClusterRole
  name: ntn-controller
subjects:
  - kind: ServiceAccount
    name: ntn-controller
    namespace: ntn-system
