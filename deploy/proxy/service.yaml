# make generate writes this file from deploy/chart.
apiVersion: v1
kind: Service
metadata:
  name: dialfence-proxy
spec:
  selector: {app.kubernetes.io/name: dialfence-proxy}
  ports:
    - {name: proxy, port: 3128, targetPort: proxy}
