# The gNB's remote-control ports, for pods with the label app: gnb.
apiVersion: v1
kind: Service
metadata:
  name: gnb
  namespace: ran
spec:
  selector:
    app: gnb
  ports:
    # The gNB's own server, in plaintext. Remove it if every cell uses TLS.
    - name: control
      port: 8001
    # The nginx sidecar of gnb-sidecar.patch.
    - name: control-tls
      port: 8443
