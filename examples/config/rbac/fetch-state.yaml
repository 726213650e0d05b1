# The controller records its fetches in ConfigMaps of its own namespace, so that a
# restart does not repeat them. Drop this file if no resource has an ephemerisSource.
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  name: ntn-controller-fetch-state
  namespace: ntn-system
rules:
  - apiGroups: [""]
    resources: [configmaps]
    verbs: [list, create, update, delete]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  name: ntn-controller-fetch-state
  namespace: ntn-system
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: Role
  name: ntn-controller-fetch-state
subjects:
  - kind: ServiceAccount
    name: ntn-controller
    namespace: ntn-system
