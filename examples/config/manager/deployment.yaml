apiVersion: apps/v1
kind: Deployment
metadata:
  name: ntn-controller
  namespace: ntn-system
  labels:
    app.kubernetes.io/name: ntn-controller
spec:
  replicas: 1
  selector:
    matchLabels:
      app.kubernetes.io/name: ntn-controller
  template:
    metadata:
      labels:
        app.kubernetes.io/name: ntn-controller
    spec:
      serviceAccountName: ntn-controller
      securityContext:
        runAsNonRoot: true
        runAsUser: 65532
        runAsGroup: 65532
        seccompProfile:
          type: RuntimeDefault
      containers:
        - name: controller
          image: ntn-controller
          args:
            # The only destinations of a push. Blank would permit all but cloud metadata.
            - --remote-control-allowed-endpoint-hosts=gnb.ran.svc:8001,gnb.ran.svc:8443
            # An ephemerisSource may be any public host, on this port.
            - --fetch-unlisted-ports=443
            - --leader-elect
            - --health-probe-bind-address=:8081
            - --metrics-bind-address=:8080
            # Only the pod itself may read the metrics, until you name the scraper's addresses:
            # - --metrics-source-rules=allow 10.0.7.0/24; deny all;
          env:
            # Makes Go collect garbage sooner as it nears the memory limit below.
            - name: GOMEMLIMIT
              value: 200MiB
          ports:
            - name: metrics
              containerPort: 8080
            - name: probes
              containerPort: 8081
          livenessProbe:
            httpGet:
              path: /healthz
              port: probes
          readinessProbe:
            httpGet:
              path: /readyz
              port: probes
          resources:
            requests:
              cpu: 50m
              memory: 96Mi
            limits:
              memory: 256Mi
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities:
              drop: [ALL]
