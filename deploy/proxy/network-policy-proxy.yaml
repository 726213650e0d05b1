# Only the operator may connect to the proxy. To scrape its metrics, add a rule for port 9090.
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata:
  name: dialfence-proxy-ingress
spec:
  podSelector:
    matchLabels: {app.kubernetes.io/name: dialfence-proxy}
  policyTypes: [Ingress]
  ingress:
    - from:
        - podSelector: # kustomization.yaml copies this from network-policy-operator.yaml
            matchLabels: {app.kubernetes.io/name: my-operator}
      ports:
        - {protocol: TCP, port: 3128}
