# grafana-operator at 60d3ebd. Data sources and contact points are dialed by Grafana, and valuesFrom
# can replace their fields with what admission does not see.
fields:
- kind: [GrafanaDashboard, GrafanaLibraryPanel]
  path:
  - spec.oci.reference
  - spec.url
- kind: Grafana
  path: spec.external.url
- kind: GrafanaDatasource
  path: spec.datasource.url
- kind: GrafanaContactPoint
  path:
  - spec.settings.api_url
  - spec.settings.apiURL
  - spec.settings.apiUrl
  - spec.settings.brokerUrl
  - spec.settings.endpointUrl
  - spec.settings.kafkaRestProxy
  - spec.settings.url
  - spec.receivers[].settings.api_url
  - spec.receivers[].settings.apiURL
  - spec.receivers[].settings.apiUrl
  - spec.receivers[].settings.brokerUrl
  - spec.receivers[].settings.endpointUrl
  - spec.receivers[].settings.kafkaRestProxy
  - spec.receivers[].settings.url
# Whoever writes these chooses the whole pod, and where it is served.
- kind: Grafana
  ignore: true
  path:
  - spec.config
  - spec.deployment
  - spec.httpRoute
  - spec.ingress
  - spec.route
  - spec.service
# These are shown to people.
- kind: GrafanaAlertRuleGroup
  ignore: true
  path: spec.rules[].annotations
