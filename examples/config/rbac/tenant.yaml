# Bind this to a tenant in its own namespace. It does not let the tenant write status.
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: ntncellconfig-editor
rules:
  - apiGroups: [ntn.example.com]
    resources: [ntncellconfigs]
    verbs: [get, list, watch, create, update, patch, delete]
