# Bind this to a tenant in its own namespace. It does not let the tenant write status.
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: ntncellconfig-editor
rules:
  - apiGroups: [ntn.example.com]
    resources: [ntncellconfigs]
    verbs: [get, list, watch, create, update, patch, delete]
  # For kubectl describe and kubectl events. RBAC cannot limit this to one kind, so
  # it covers all Events of the namespace.
  - apiGroups: ["", events.k8s.io]
    resources: [events]
    verbs: [get, list, watch]
