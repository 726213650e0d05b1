{{- $cidrs := .Values.apiServer.cidrs }}
{{- $port := .Values.apiServer.port }}
{{- if not $cidrs }}
{{- $cidrs = list }}
{{- $slice := lookup "discovery.k8s.io/v1" "EndpointSlice" "default" "kubernetes" }}
{{- range $slice.endpoints }}
{{- range .addresses }}
{{- $cidrs = append $cidrs (printf "%s/%d" . (contains ":" . | ternary 128 32)) }}
{{- $port = (first $slice.ports).port }}
{{- end }}
{{- end }}
{{- end }}
{{- if not $cidrs }}
{{- fail "set apiServer.cidrs and apiServer.port, from: kubectl get endpointslice kubernetes -n default" }}
{{- end -}}
# The operator may connect to the proxy, DNS and the API server, and to nothing else.
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata:
  name: {{ include "dialfence.name" . | trimSuffix "-proxy" }}-operator-egress
  namespace: {{ quote .Release.Namespace }}
spec:
  podSelector:
    matchLabels:
      {{- include "dialfence.operatorLabels" . | nindent 6 }}
  policyTypes: [Egress]
  egress:
    - to:
        - podSelector:
            matchLabels: {{ include "dialfence.labels" . }}
      ports:
        - {protocol: TCP, port: 3128}
    {{- with .Values.operator.egress }}
    {{- toYaml . | nindent 4 }}
    {{- end }}
    # The API server's endpoints. Its Service's cluster IP does not work here.
    - to:
        {{- range $cidrs }}
        - ipBlock: {cidr: {{ quote . }}}
        {{- end }}
      ports:
        - {protocol: TCP, port: {{ int $port }}}
