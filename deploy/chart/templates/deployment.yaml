apiVersion: apps/v1
kind: Deployment
metadata:
  name: {{ include "dialfence.name" . }}
  namespace: {{ quote .Release.Namespace }}
spec:
  replicas: {{ .Values.replicas }}
  selector:
    matchLabels: {{ include "dialfence.labels" . }}
  template:
    metadata:
      labels: {{ include "dialfence.labels" . }}
    spec:
      automountServiceAccountToken: false
      enableServiceLinks: false
      terminationGracePeriodSeconds: 35 # the pause before stopping, and then --shutdown-timeout
      securityContext:
        runAsNonRoot: true # the image's user is 65532
        seccompProfile: {type: RuntimeDefault}
      topologySpreadConstraints:
        - topologyKey: kubernetes.io/hostname
          maxSkew: 1
          whenUnsatisfiable: ScheduleAnyway
          labelSelector:
            matchLabels: {{ include "dialfence.labels" . }}
      {{- range $key, $value := pick .Values "imagePullSecrets" "nodeSelector" "tolerations" }}
      {{- if $value }}
      {{ $key }}: {{ toJson $value }}
      {{- end }}
      {{- end }}
      containers:
        - name: proxy
          image: {{ .Values.image | default (printf "ghcr.io/dialfence/dialfence:%s" .Chart.AppVersion) | quote }}
          args:
            - proxy
            - --policy=/etc/dialfence/policy/policy.yaml
            - --credentials=/etc/dialfence/secret/credentials
            - --all-scopes=operator # it serves every tenant; admission keeps each to its own scope
            - --listen=:3128
            - --admin-listen=:9090
            - --max-conns=2000
            {{- range .Values.extraArgs }}
            - {{ quote . }}
            {{- end }}
          ports:
            - {name: proxy, containerPort: 3128}
            - {name: admin, containerPort: 9090}
          readinessProbe:
            httpGet: {path: /readyz, port: admin}
          livenessProbe:
            httpGet: {path: /healthz, port: admin}
          lifecycle:
            preStop:
              sleep: {seconds: 5} # keeps accepting until the Service has dropped this pod
          resources:
            {{- toYaml .Values.resources | nindent 12 }}
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: {drop: [ALL]}
          volumeMounts:
            - {name: policy, mountPath: /etc/dialfence/policy, readOnly: true}
            - {name: secret, mountPath: /etc/dialfence/secret, readOnly: true}
      volumes:
        - name: policy
          configMap: {name: {{ include "dialfence.name" . }}}
        - name: secret
          secret: {secretName: {{ include "dialfence.secret" . }}}
