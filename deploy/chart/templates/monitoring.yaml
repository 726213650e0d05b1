{{- $name := include "dialfence.name" . }}
{{- $metrics := .Values.metrics }}
{{- if or $metrics.podMonitor $metrics.alerts }}
{{- if not $metrics.scrapers }}
{{- fail "set metrics.scrapers to Prometheus's pods, or the NetworkPolicy keeps it from the metrics" }}
{{- end -}}
apiVersion: monitoring.coreos.com/v1
kind: PodMonitor
metadata:
  name: {{ $name }}
  namespace: {{ quote .Release.Namespace }}
  labels: {{ toJson $metrics.labels }}
spec:
  selector:
    matchLabels: {{ include "dialfence.labels" . }}
  podMetricsEndpoints:
    - port: admin
{{- end }}
{{- if $metrics.alerts }}
{{- $job := printf "job=\"%s/%s\"" .Release.Namespace $name }}
{{- $denied := printf "dialfence_proxy_requests_total{%s, result=\"denied\"}" $job }}
---
apiVersion: monitoring.coreos.com/v1
kind: PrometheusRule
metadata:
  name: {{ $name }}
  namespace: {{ quote .Release.Namespace }}
  labels: {{ toJson $metrics.labels }}
spec:
  groups:
    - name: dialfence-proxy
      rules:
        - alert: DialfenceProxyFileNotLoaded
          expr: dialfence_proxy_policy_file_loaded{ {{- $job -}} } == 0
          for: 5m
          labels: {severity: warning}
          annotations:
            summary: {{`"The proxy refused its new {{ $labels.file }} file, and still uses the last good one."`}}
            description: A pod that restarts will not come up. The proxy's log has the error.
        - alert: DialfenceProxyDroppedLogLines
          expr: increase(dialfence_proxy_dropped_log_lines_total{ {{- $job -}} }[10m]) > 0
          labels: {severity: warning}
          annotations:
            summary: The proxy's log was read too slowly, so decisions are missing from it.
        - alert: DialfenceProxyRefusalsRose
          expr: |
            sum by (namespace, job) (increase({{ $denied }}[10m])) > 10
            unless sum by (namespace, job) (increase({{ $denied }}[10m]))
              <= 3 * sum by (namespace, job) (increase({{ $denied }}[1h] offset 10m)) / 6
          labels: {severity: warning}
          annotations:
            summary: The proxy refused over 10 requests in 10 minutes, at over three times the rate of the hour before.
{{- end }}
