# Flux: notification-controller at 2e46958.
fields:
- kind: Provider
  path: spec.proxy
# For Pub/Sub the address is a project, and for Event Hubs the name of a hub.
- kind: Provider
  unless: {spec.type: [googlepubsub, azureeventhub]}
  path: spec.address
# A connection string would name a host of its own.
- kind: Provider
  when: {spec.type: azureeventhub}
  pattern: '[\w.-]*'
  path: spec.address
# A name without a dot is one of Azure's own hosts.
- kind: Provider
  when: {spec.type: azureeventhub}
  port: 5671
  pattern: '[\w-]*'
  path: spec.channel
- kind: Receiver
  path: spec.oidcProviders[].issuerURL
# These are sent, not dialed.
- kind: Alert
  ignore: true
  path:
  - spec.eventMetadata
  - spec.summary
