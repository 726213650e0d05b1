# Configuration for the gNB's pod.
apiVersion: v1
kind: ConfigMap
metadata:
  name: gnb-remote-control
  namespace: ran
data:
  # Merge this into the gNB's own configuration. With the default bind_addr, 127.0.0.1,
  # only a sidecar reaches the server; keep that default if every cell uses TLS.
  remote-control.yaml: |
    remote_control:
      enabled: true
      bind_addr: 0.0.0.0
      port: 8001
  # For the sidecar of gnb-sidecar.patch: TLS with a client certificate, in front of that server.
  nginx.conf: |
    server {
        listen 8443 ssl;
        ssl_certificate        /etc/gnb-tls/tls.crt;
        ssl_certificate_key    /etc/gnb-tls/tls.key;
        ssl_client_certificate /etc/gnb-tls/ca.crt;
        ssl_verify_client      on;

        location / {
            proxy_pass http://127.0.0.1:8001;
            proxy_http_version 1.1;
            proxy_set_header Upgrade $http_upgrade;
            proxy_set_header Connection upgrade;
        }
    }
