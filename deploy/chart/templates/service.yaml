apiVersion: v1
kind: Service
metadata:
  name: {{ include "dialfence.name" . }}
  namespace: {{ quote .Release.Namespace }}
spec:
  selector: {{ include "dialfence.labels" . }}
  ports:
    - {name: proxy, port: 3128, targetPort: proxy}
