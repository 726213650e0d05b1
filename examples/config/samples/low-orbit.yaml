# A satellite in low orbit: here the International Space Station. The controller
# fetches its elements every 2 hours, and pushes its present state every minute.
apiVersion: ntn.example.com/v1alpha1
kind: NTNCellConfig
metadata:
  name: cell-b
  namespace: ran
spec:
  provider:
    remoteControl:
      serviceRef: {name: gnb, port: 8001}
  cellID: {plmn: "00101", nci: 6733825}
  ntn:
    ntnUlSyncValidityDur: 30
    ephemerisSource:
      url: https://celestrak.org/NORAD/elements/gp.php?CATNR=25544&FORMAT=JSON
      noradID: 25544
