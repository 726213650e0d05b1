# Only the operator may connect to the proxy. Its metrics are closed without a rule for port 9090.
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata:
  name: {{ include "dialfence.name" . }}-ingress
  namespace: {{ quote .Release.Namespace }}
spec:
  podSelector:
    matchLabels: {{ include "dialfence.labels" . }}
  policyTypes: [Ingress]
  ingress:
    - from:
        - podSelector:
            matchLabels:
              {{- include "dialfence.operatorLabels" . | nindent 14 }}
      ports:
        - {protocol: TCP, port: 3128}
    {{- with .Values.metrics.scrapers }}
    - from:
        {{- toYaml . | nindent 8 }}
      ports:
        - {protocol: TCP, port: 9090}
    {{- end }}
