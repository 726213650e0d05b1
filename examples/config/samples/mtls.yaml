# A cell that is reached through the nginx sidecar of gnb-sidecar.patch, which asks
# for a client certificate. Create its credential first:
#
#   kubectl -n ran create secret generic gnb-cred --from-file=ca.crt --from-file=tls.crt --from-file=tls.key
#   kubectl -n ran label secret gnb-cred ntn.example.com/remote-control-credential=true
#   kubectl -n ran annotate secret gnb-cred ntn.example.com/allowed-endpoints=gnb.ran.svc:8443
apiVersion: ntn.example.com/v1alpha1
kind: NTNCellConfig
metadata:
  name: cell-c
  namespace: ran
spec:
  provider:
    remoteControl:
      endpoint: gnb.ran.svc:8443
      tls: {mode: mtls, secretName: gnb-cred}
  cellID: {plmn: "00101", nci: 6733826}
  ntn:
    ephemerisECEF: {posX: 32433846, posY: 0, posZ: 0}
