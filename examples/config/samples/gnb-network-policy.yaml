# Whoever reaches the gNB's remote-control port can shut the gNB down. This lets only
# the controller reach it. It usually has no effect on a pod with hostNetwork.
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata:
  name: gnb-remote-control
  namespace: ran
spec:
  podSelector:
    matchLabels:
      app: gnb
  policyTypes: [Ingress]
  ingress:
    - from:
        - namespaceSelector:
            matchLabels:
              kubernetes.io/metadata.name: ntn-system
          podSelector:
            matchLabels:
              app.kubernetes.io/name: ntn-controller
      ports:
        - {protocol: TCP, port: 8001}
        - {protocol: TCP, port: 8443}
    # A pod that a policy selects refuses all other traffic. This rule keeps the gNB's
    # signalling (SCTP) and user plane (UDP) open. Add any other TCP port that it serves.
    - ports:
        - protocol: SCTP
        - protocol: UDP
