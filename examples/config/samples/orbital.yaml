# A satellite in low orbit, pushed to a Service 5 minutes before the epoch.
# Set the epoch to the instant that your elements describe.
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
    epoch: "2030-01-01T12:00:00Z"
    ntnUlSyncValidityDur: 30
    ephemerisOrbital:
      semiMajorAxis: 7578137
      eccentricity: 1200
      inclination: 530000
      rightAscension: 1432394
      argOfPeriapsis: 716197
      meanAnomaly: 429718
