# make generate writes this file from deploy/chart.
# Only the operator may connect to the proxy. Its metrics are closed without a rule for port 9090.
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
        - podSelector:
            matchLabels:
              app.kubernetes.io/name: my-operator # kustomization.yaml copies this from network-policy-operator.yaml
      ports:
        - {protocol: TCP, port: 3128}
