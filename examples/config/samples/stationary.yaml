# A geostationary satellite. It needs no epoch, and is pushed again every minute.
apiVersion: ntn.example.com/v1alpha1
kind: NTNCellConfig
metadata:
  name: cell-a
  namespace: ran
spec:
  provider:
    remoteControl:
      endpoint: gnb.ran.svc:8001
  cellID: {plmn: "00101", nci: 6733824}
  ntn:
    ntnUlSyncValidityDur: 30
    ephemerisECEF: {posX: 32433846, posY: 0, posZ: 0}
