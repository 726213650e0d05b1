posture: AllowlistOnly
# Each namespace reaches only its own gNBs. Entries under "allow" would be open to all.
scopes:
  ran: [gnb.ran.svc:8001, gnb.ran.svc:8443]
