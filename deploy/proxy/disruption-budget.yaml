# make generate writes this file from deploy/chart.
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata:
  name: dialfence-proxy
spec:
  maxUnavailable: 1
  unhealthyPodEvictionPolicy: AlwaysAllow # pods that cannot start do not block a drain
  selector:
    matchLabels: {app.kubernetes.io/name: dialfence-proxy}
