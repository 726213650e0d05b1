apiVersion: v1
kind: List
items:
- apiVersion: v1
  kind: Service
  metadata:
    name: kubernetes
    namespace: default
  spec:
    clusterIP: 10.96.0.1
    ports:
    - name: https
      port: 443
      targetPort: 6443
- apiVersion: v1
  kind: Service
  metadata:
    name: gnb
    namespace: ran
  spec:
    clusterIP: 10.96.0.7
    selector:
      app: gnb
    ports:
    - port: 8001
      targetPort: 9001
- apiVersion: v1
  kind: Service
  metadata:
    name: kafka
    namespace: data
  spec:
    clusterIP: None
    selector:
      app: kafka
    ports:
    - port: 9092
- apiVersion: serving.knative.dev/v1
  kind: Service
  metadata:
    name: another-kind-of-service
- apiVersion: discovery.k8s.io/v1
  kind: EndpointSlice
  metadata:
    name: kubernetes
    namespace: default
  addressType: IPv4
  endpoints:
  - addresses:
    - 172.18.0.2
  ports:
  - name: https
    port: 6443
- apiVersion: networking.k8s.io/v1
  kind: ServiceCIDR
  metadata:
    name: kubernetes
  spec:
    cidrs:
    - 10.96.0.0/12
