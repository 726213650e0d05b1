---
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata:
  name: ntn-controller-egress
  namespace: ntn-system
spec:
  egress:
  - ports:
    - port: 53
      protocol: TCP
    - port: 53
      protocol: UDP
    to:
    - namespaceSelector:
        matchLabels:
          kubernetes.io/metadata.name: kube-system
      podSelector:
        matchLabels:
          k8s-app: kube-dns
  - ports:
    - port: 6443
      protocol: TCP
    to:
    - ipBlock:
        cidr: 192.0.2.1/32
  - ports:
    - port: 8001
      protocol: TCP
    to:
    - namespaceSelector:
        matchLabels:
          kubernetes.io/metadata.name: ran
      podSelector:
        matchLabels:
          app: gnb
  podSelector:
    matchLabels:
      app.kubernetes.io/name: ntn-controller
  policyTypes:
  - Egress
