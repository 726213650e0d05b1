posture: AllowlistOnly
allow:
  - gnb.ran.svc:8001
  - "*.lab.example.com"
deny:
  - 10.96.0.1
scopes:
  team-a:
    - gnb.team-a.svc:8001
