# KEDA at 8b4f083.
fields:
- kind: [CloudEventSource, ClusterCloudEventSource]
  path:
  - spec.destination.azureEventGridTopic.endpoint
  - spec.destination.http.uri
