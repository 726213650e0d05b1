{{- if not .Values.existingSecret }}
{{- $name := include "dialfence.name" . }}
{{- $stored := lookup "v1" "Secret" .Release.Namespace $name }}
{{- /* With a cluster, even an empty list is an object. */}}
{{- if not (or $stored (lookup "v1" "Secret" .Release.Namespace "")) }}
{{- fail "set existingSecret: without the cluster (helm template, Argo CD), every render would change the password and lock the operator out" }}
{{- end -}}
apiVersion: v1
kind: Secret
metadata:
  name: {{ $name }}
  namespace: {{ quote .Release.Namespace }}
  annotations:
    helm.sh/resource-policy: keep # the operator's pods refer to it
{{- if $stored }}
data: {{ toJson $stored.data }}
{{- else }}
{{- $password := randAlphaNum 32 }}
data:
  password: {{ b64enc $password | quote }}
  credentials: {{ printf "operator:%s" $password | b64enc | quote }}
{{- end }}
{{- end }}
