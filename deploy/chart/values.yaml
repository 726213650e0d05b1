# Required: the policy file, as text. Use --set-file policy=policy.yaml, or:
#   policy: |
#     posture: PublicOnly
# It has no default, so that an upgrade that forgets it cannot widen it.
policy: ""

operator:
  # Required: labels that only the operator's pods have, in the release's namespace.
  selector: {}
  # NetworkPolicy rules for what the operator may reach besides the proxy and the API server.
  # Your list replaces this one, so keep a rule for DNS.
  egress:
    - to:
        - namespaceSelector:
            matchLabels: {kubernetes.io/metadata.name: kube-system}
          podSelector:
            matchLabels: {k8s-app: kube-dns}
      ports:
        - {protocol: UDP, port: 53}
        - {protocol: TCP, port: 53}

# The API server's endpoints, not its Service's cluster IP. Each install and upgrade reads
# what you leave unset from the EndpointSlice default/kubernetes.
apiServer:
  cidrs: []
  port: 0

# A Secret of your own, with the keys password and credentials ("operator:PASSWORD").
# Without it, the first install generates one.
existingSecret: ""

metrics:
  # The NetworkPolicy peers that may reach port 9090, which asks for no credential. For example:
  #   - namespaceSelector: {matchLabels: {kubernetes.io/metadata.name: monitoring}}
  #     podSelector: {matchLabels: {app.kubernetes.io/name: prometheus}}
  scrapers: []
  # For the Prometheus Operator: a PodMonitor; a PrometheusRule with a PodMonitor; their labels.
  podMonitor: false
  alerts: false
  labels: {}

# A full reference. The default is ghcr.io/dialfence/dialfence at the chart's version.
image: ""
imagePullSecrets: []
# More flags for dialfence proxy, such as --audit.
extraArgs: []
replicas: 2
resources:
  requests: {cpu: 50m, memory: 64Mi}
  limits: {memory: 512Mi}
nodeSelector: {}
tolerations: []
