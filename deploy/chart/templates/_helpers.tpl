{{/* The name of the objects, and the pods' label. It never equals the label of an operator that shares the release's name. */}}
{{- define "dialfence.name" -}}
{{- if hasSuffix "dialfence-proxy" .Release.Name -}}
{{ .Release.Name }}
{{- else -}}
{{ printf "%s-dialfence-proxy" .Release.Name | trunc 63 | trimSuffix "-" }}
{{- end -}}
{{- end }}

{{- define "dialfence.labels" -}}
{app.kubernetes.io/name: {{ include "dialfence.name" . }}}
{{- end }}

{{- define "dialfence.secret" -}}
{{ .Values.existingSecret | default (include "dialfence.name" .) | quote }}
{{- end }}

{{- define "dialfence.operatorLabels" -}}
{{- if not .Values.operator.selector -}}
{{ fail "set operator.selector to labels that only the operator's pods have, as in --set operator.selector.app=my-operator" }}
{{- end -}}
{{ toYaml .Values.operator.selector }}
{{- end }}

{{- define "dialfence.operatorPatch" -}}
# A strategic merge patch that points the operator's Deployment at the proxy.
spec:
  template:
    spec:
      containers:
        - name: manager # EDIT: the name of the operator's container
          env:
            - name: DIALFENCE_PASSWORD
              valueFrom:
                secretKeyRef: {name: {{ include "dialfence.secret" . }}, key: password}
            - {name: HTTP_PROXY, value: "http://operator:$(DIALFENCE_PASSWORD)@{{ include "dialfence.name" . }}:3128"}
            - {name: HTTPS_PROXY, value: $(HTTP_PROXY)}
            - {name: http_proxy, value: $(HTTP_PROXY)}
            - {name: https_proxy, value: $(HTTP_PROXY)}
            - {name: NO_PROXY, value: $(KUBERNETES_SERVICE_HOST)}
            - {name: no_proxy, value: $(KUBERNETES_SERVICE_HOST)}
{{- end }}
