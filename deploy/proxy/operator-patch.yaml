# make generate writes this file from deploy/chart.
# A strategic merge patch that points the operator's Deployment at the proxy.
spec:
  template:
    spec:
      containers:
        - name: manager # EDIT: the name of the operator's container
          env:
            - name: DIALFENCE_PASSWORD
              valueFrom:
                secretKeyRef: {name: "dialfence-proxy", key: password}
            - {name: HTTP_PROXY, value: "http://operator:$(DIALFENCE_PASSWORD)@dialfence-proxy:3128"}
            - {name: HTTPS_PROXY, value: $(HTTP_PROXY)}
            - {name: http_proxy, value: $(HTTP_PROXY)}
            - {name: https_proxy, value: $(HTTP_PROXY)}
            - {name: NO_PROXY, value: $(KUBERNETES_SERVICE_HOST)}
            - {name: no_proxy, value: $(KUBERNETES_SERVICE_HOST)}
