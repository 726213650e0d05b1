apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  name: ntn-controller-leader-election
  namespace: ntn-system
rules:
  - apiGroups: [coordination.k8s.io]
    resources: [leases]
    verbs: [create]
  - apiGroups: [coordination.k8s.io]
    resources: [leases]
    resourceNames: [ntn-controller]
    verbs: [get, update]
  - apiGroups: [""]
    resources: [events]
    verbs: [create, patch]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  name: ntn-controller-leader-election
  namespace: ntn-system
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: Role
  name: ntn-controller-leader-election
subjects:
  - kind: ServiceAccount
    name: ntn-controller
    namespace: ntn-system
