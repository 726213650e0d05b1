apiVersion: networking.k8s.io/v1
kind: Ingress
metadata:
  name: shop
  namespace: web
  annotations:
    nginx.ingress.kubernetes.io/whitelist-source-range: >-
      10.0.0.0/8,
      192.0.2.7,
      127.0.0.1
    nginx.ingress.kubernetes.io/whitelist-source-range-deny-code: "511"
    nginx.ingress.kubernetes.io/denylist-source-range: 10.9.0.0/16
spec:
  defaultBackend:
    service:
      name: shop
      port:
        number: 80
