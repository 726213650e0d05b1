{{- $policy := .Values.policy | default "" }}
{{- if not (kindIs "string" $policy) }}
{{- fail "policy must be text, since Helm would change keys and values such as no, 010 and 1e3; write \"policy: |\", or use --set-file policy=FILE" }}
{{- else if not (trim $policy) }}
{{- fail "policy is missing or empty; give it with --set-file policy=FILE" }}
{{- else if regexMatch `[\x{0}\x{85}\x{2028}\x{2029}]` $policy }}
{{- fail "policy has a NUL or a Unicode line separator, which would not arrive intact; save it as UTF-8 with ordinary line breaks" }}
{{- end -}}
apiVersion: v1
kind: ConfigMap
metadata:
  name: {{ include "dialfence.name" . }}
  namespace: {{ quote .Release.Namespace }}
data:
  policy.yaml: {{ quote $policy }}
