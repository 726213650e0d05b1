# Any public host on port 443, and nothing inside the cluster. See docs/policy.md.
posture: PublicOnly
unlistedPorts: [443]
cluster:
  domain: cluster.local
tests:
  - deny: 169.254.169.254:80
  - {deny: "kubernetes.default.svc:443", address: 10.96.0.1}
