# Any public host on port 443, and nothing inside the cluster. See docs/policy.md.
posture: PublicOnly
unlistedPorts: [443]
cluster:
  domain: cluster.local
