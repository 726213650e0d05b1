# make generate writes this file from deploy/chart.
# The operator may connect to the proxy, DNS and the API server, and to nothing else.
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata:
  name: dialfence-operator-egress
spec:
  podSelector:
    matchLabels:
      app.kubernetes.io/name: my-operator # EDIT: labels that only the operator's pods have
  policyTypes: [Egress]
  egress:
    - to:
        - podSelector:
            matchLabels: {app.kubernetes.io/name: dialfence-proxy}
      ports:
        - {protocol: TCP, port: 3128}
    - ports:
      - port: 53
        protocol: UDP
      - port: 53
        protocol: TCP
      to:
      - namespaceSelector:
          matchLabels:
            kubernetes.io/metadata.name: kube-system
        podSelector:
          matchLabels:
            k8s-app: kube-dns
    # The API server's endpoints. Its Service's cluster IP does not work here.
    - to:
        - ipBlock: {cidr: "192.0.2.1/32"} # EDIT: every address from: kubectl get endpointslice kubernetes -n default
      ports:
        - {protocol: TCP, port: 6443} # EDIT: their port
