# make generate writes this file from deploy/chart.
apiVersion: apps/v1
kind: Deployment
metadata:
  name: dialfence-proxy
spec:
  replicas: 2
  selector:
    matchLabels: {app.kubernetes.io/name: dialfence-proxy}
  template:
    metadata:
      labels: {app.kubernetes.io/name: dialfence-proxy}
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
            matchLabels: {app.kubernetes.io/name: dialfence-proxy}
      containers:
        - name: proxy
          image: "dialfence"
          args:
            - proxy
            - --policy=/etc/dialfence/policy/policy.yaml
            - --credentials=/etc/dialfence/secret/credentials
            - --all-scopes=operator # it serves every tenant; admission keeps each to its own scope
            - --listen=:3128
            - --admin-listen=:9090
            - --max-conns=2000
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
            limits:
              memory: 512Mi
            requests:
              cpu: 50m
              memory: 64Mi
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: {drop: [ALL]}
          volumeMounts:
            - {name: policy, mountPath: /etc/dialfence/policy, readOnly: true}
            - {name: secret, mountPath: /etc/dialfence/secret, readOnly: true}
      volumes:
        - name: policy
          configMap: {name: dialfence-proxy}
        - name: secret
          secret: {secretName: "dialfence-proxy"}
