{{- $cidrs := .Values.apiServer.cidrs }}
{{- $port := .Values.apiServer.port }}
{{- if not (and $cidrs $port) }}
{{- $slice := lookup "discovery.k8s.io/v1" "EndpointSlice" "default" "kubernetes" }}
{{- $found := list }}
{{- range $slice.endpoints }}
{{- range .addresses }}
{{- $found = append $found (printf "%s/%d" . (contains ":" . | ternary 128 32)) }}
{{- $port = $port | default (first $slice.ports).port }}
{{- end }}
{{- end }}
{{- $cidrs = $cidrs | default $found }}
{{- end }}
{{- if not (and $cidrs $port) }}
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
