apiVersion: v1
kind: ServiceAccount
metadata:
  name: ntn-controller
  namespace: ntn-system
