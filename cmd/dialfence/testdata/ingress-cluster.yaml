apiVersion: v1
kind: List
items:
- apiVersion: v1
  kind: ConfigMap
  metadata:
    name: kube-root-ca.crt
    namespace: ingress-nginx
  data:
    ca.crt: not a certificate
- apiVersion: v1
  kind: ConfigMap
  metadata:
    name: ingress-nginx-controller
    namespace: ingress-nginx
  data:
    use-forwarded-headers: "true"
    proxy-real-ip-cidr: 10.0.0.0/24
- apiVersion: networking.k8s.io/v1
  kind: Ingress
  metadata:
    name: shop
    namespace: web
    annotations:
      nginx.ingress.kubernetes.io/allowlist-source-range: 192.0.2.0/24
      nginx.ingress.kubernetes.io/denylist-source-range: 192.0.2.0/25
  spec:
    ingressClassName: nginx
    rules:
    - host: shop.example.com
      http:
        paths:
        - path: /
          pathType: Prefix
          backend: {service: {name: shop, port: {number: 80}}}
- apiVersion: networking.k8s.io/v1
  kind: Ingress
  metadata:
    name: metrics
    namespace: ops
    annotations:
      nginx.ingress.kubernetes.io/whitelist-source-range: 198.51.100.7
      nginx.ingress.kubernetes.io/auth-type: basic
  spec:
    ingressClassName: internal
    rules:
    - host: ops.example.com
      http:
        paths:
        - path: /metrics
          pathType: Prefix
          backend: {service: {name: metrics, port: {number: 80}}}
