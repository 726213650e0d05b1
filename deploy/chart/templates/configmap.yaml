{{- $policy := .Values.policy }}
{{- if not (kindIs "string" $policy) }}
{{- fail "policy must be text, since Helm would change keys and values such as no, 010 and 1e3; write \"policy: |\", or use --set-file policy=FILE" }}
{{- else if not (trim $policy) }}
{{- fail "policy is empty" }}
{{- else if contains "\x00" $policy }}
{{- fail "policy is not UTF-8; save the file as UTF-8" }}
{{- end -}}
apiVersion: v1
kind: ConfigMap
metadata:
  name: {{ include "dialfence.name" . }}
  namespace: {{ quote .Release.Namespace }}
data:
  policy.yaml: {{ quote $policy }}
