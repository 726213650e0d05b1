apiVersion: policy/v1
kind: PodDisruptionBudget
metadata:
  name: {{ include "dialfence.name" . }}
  namespace: {{ quote .Release.Namespace }}
spec:
  maxUnavailable: 1
  unhealthyPodEvictionPolicy: AlwaysAllow # pods that cannot start do not block a drain
  selector:
    matchLabels: {{ include "dialfence.labels" . }}
