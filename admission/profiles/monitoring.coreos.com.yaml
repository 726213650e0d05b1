# prometheus-operator at 6adcebc. Most of these are dialed by Prometheus, Alertmanager or Thanos.
# Admission does not see the targets that service discovery finds.
fields:
- kind: AlertmanagerConfig
  path:
  - spec.receivers[].discordConfigs[].httpConfig.oauth2.proxyUrl
  - spec.receivers[].discordConfigs[].httpConfig.oauth2.tokenUrl
  - spec.receivers[].discordConfigs[].httpConfig.proxyURL
  - spec.receivers[].discordConfigs[].httpConfig.proxyUrl
  - spec.receivers[].emailConfigs[].smarthost
  - spec.receivers[].msteamsConfigs[].httpConfig.oauth2.proxyUrl
  - spec.receivers[].msteamsConfigs[].httpConfig.oauth2.tokenUrl
  - spec.receivers[].msteamsConfigs[].httpConfig.proxyURL
  - spec.receivers[].msteamsConfigs[].httpConfig.proxyUrl
  - spec.receivers[].msteamsv2Configs[].httpConfig.oauth2.proxyUrl
  - spec.receivers[].msteamsv2Configs[].httpConfig.oauth2.tokenUrl
  - spec.receivers[].msteamsv2Configs[].httpConfig.proxyURL
  - spec.receivers[].msteamsv2Configs[].httpConfig.proxyUrl
  - spec.receivers[].opsgenieConfigs[].apiURL
  - spec.receivers[].opsgenieConfigs[].httpConfig.oauth2.proxyUrl
  - spec.receivers[].opsgenieConfigs[].httpConfig.oauth2.tokenUrl
  - spec.receivers[].opsgenieConfigs[].httpConfig.proxyURL
  - spec.receivers[].opsgenieConfigs[].httpConfig.proxyUrl
  - spec.receivers[].pagerdutyConfigs[].httpConfig.oauth2.proxyUrl
  - spec.receivers[].pagerdutyConfigs[].httpConfig.oauth2.tokenUrl
  - spec.receivers[].pagerdutyConfigs[].httpConfig.proxyURL
  - spec.receivers[].pagerdutyConfigs[].httpConfig.proxyUrl
  - spec.receivers[].pagerdutyConfigs[].url
  - spec.receivers[].pushoverConfigs[].httpConfig.oauth2.proxyUrl
  - spec.receivers[].pushoverConfigs[].httpConfig.oauth2.tokenUrl
  - spec.receivers[].pushoverConfigs[].httpConfig.proxyURL
  - spec.receivers[].pushoverConfigs[].httpConfig.proxyUrl
  - spec.receivers[].rocketchatConfigs[].apiURL
  - spec.receivers[].rocketchatConfigs[].httpConfig.oauth2.proxyUrl
  - spec.receivers[].rocketchatConfigs[].httpConfig.oauth2.tokenUrl
  - spec.receivers[].rocketchatConfigs[].httpConfig.proxyURL
  - spec.receivers[].rocketchatConfigs[].httpConfig.proxyUrl
  - spec.receivers[].slackConfigs[].httpConfig.oauth2.proxyUrl
  - spec.receivers[].slackConfigs[].httpConfig.oauth2.tokenUrl
  - spec.receivers[].slackConfigs[].httpConfig.proxyURL
  - spec.receivers[].slackConfigs[].httpConfig.proxyUrl
  - spec.receivers[].snsConfigs[].apiURL
  - spec.receivers[].snsConfigs[].httpConfig.oauth2.proxyUrl
  - spec.receivers[].snsConfigs[].httpConfig.oauth2.tokenUrl
  - spec.receivers[].snsConfigs[].httpConfig.proxyURL
  - spec.receivers[].snsConfigs[].httpConfig.proxyUrl
  - spec.receivers[].telegramConfigs[].apiURL
  - spec.receivers[].telegramConfigs[].httpConfig.oauth2.proxyUrl
  - spec.receivers[].telegramConfigs[].httpConfig.oauth2.tokenUrl
  - spec.receivers[].telegramConfigs[].httpConfig.proxyURL
  - spec.receivers[].telegramConfigs[].httpConfig.proxyUrl
  - spec.receivers[].victoropsConfigs[].apiUrl
  - spec.receivers[].victoropsConfigs[].httpConfig.oauth2.proxyUrl
  - spec.receivers[].victoropsConfigs[].httpConfig.oauth2.tokenUrl
  - spec.receivers[].victoropsConfigs[].httpConfig.proxyURL
  - spec.receivers[].victoropsConfigs[].httpConfig.proxyUrl
  - spec.receivers[].webexConfigs[].apiURL
  - spec.receivers[].webexConfigs[].httpConfig.oauth2.proxyUrl
  - spec.receivers[].webexConfigs[].httpConfig.oauth2.tokenUrl
  - spec.receivers[].webexConfigs[].httpConfig.proxyURL
  - spec.receivers[].webexConfigs[].httpConfig.proxyUrl
  - spec.receivers[].webhookConfigs[].httpConfig.oauth2.proxyUrl
  - spec.receivers[].webhookConfigs[].httpConfig.oauth2.tokenUrl
  - spec.receivers[].webhookConfigs[].httpConfig.proxyURL
  - spec.receivers[].webhookConfigs[].httpConfig.proxyUrl
  - spec.receivers[].webhookConfigs[].url
  - spec.receivers[].wechatConfigs[].apiURL
  - spec.receivers[].wechatConfigs[].httpConfig.oauth2.proxyUrl
  - spec.receivers[].wechatConfigs[].httpConfig.oauth2.tokenUrl
  - spec.receivers[].wechatConfigs[].httpConfig.proxyURL
  - spec.receivers[].wechatConfigs[].httpConfig.proxyUrl
- kind: Alertmanager
  path:
  - spec.alertmanagerConfiguration.global.httpConfig.oauth2.proxyUrl
  - spec.alertmanagerConfiguration.global.httpConfig.oauth2.tokenUrl
  - spec.alertmanagerConfiguration.global.httpConfig.proxyUrl
  - spec.alertmanagerConfiguration.global.jira.apiURL
  - spec.alertmanagerConfiguration.global.pagerdutyUrl
  - spec.alertmanagerConfiguration.global.rocketChat.apiURL
  - spec.alertmanagerConfiguration.global.telegram.apiURL
  - spec.alertmanagerConfiguration.global.victorops.apiURL
  - spec.alertmanagerConfiguration.global.webex.apiURL
  - spec.alertmanagerConfiguration.global.wechat.apiURL
- kind: PodMonitor
  path:
  - spec.podMetricsEndpoints[].oauth2.proxyUrl
  - spec.podMetricsEndpoints[].oauth2.tokenUrl
  - spec.podMetricsEndpoints[].proxyUrl
- kind: Probe
  path:
  - spec.prober.proxyUrl
  - spec.targets.staticConfig.static[]
- kind: [Probe, ScrapeConfig]
  path:
  - spec.oauth2.proxyUrl
  - spec.oauth2.tokenUrl
- kind: [Prometheus, PrometheusAgent]
  path:
  - spec.apiserverConfig.host
  - spec.apiserverConfig.proxyUrl
  - spec.tracingConfig.endpoint
- kind: [Prometheus, PrometheusAgent, ThanosRuler]
  path:
  - spec.remoteWrite[].oauth2.proxyUrl
  - spec.remoteWrite[].oauth2.tokenUrl
  - spec.remoteWrite[].proxyUrl
  - spec.remoteWrite[].url
- kind: Prometheus
  path:
  - spec.alerting.alertmanagers[].proxyUrl
  - spec.remoteRead[].oauth2.proxyUrl
  - spec.remoteRead[].oauth2.tokenUrl
  - spec.remoteRead[].proxyUrl
  - spec.remoteRead[].url
- kind: ScrapeConfig
  path:
  - spec.azureSDConfigs[].oauth2.proxyUrl
  - spec.azureSDConfigs[].oauth2.tokenUrl
  - spec.azureSDConfigs[].proxyUrl
  - spec.consulSDConfigs[].oauth2.proxyUrl
  - spec.consulSDConfigs[].oauth2.tokenUrl
  - spec.consulSDConfigs[].proxyUrl
  - spec.consulSDConfigs[].server
  - spec.digitalOceanSDConfigs[].oauth2.proxyUrl
  - spec.digitalOceanSDConfigs[].oauth2.tokenUrl
  - spec.digitalOceanSDConfigs[].proxyUrl
  - spec.dockerSDConfigs[].host
  - spec.dockerSDConfigs[].hostNetworkingHost
  - spec.dockerSDConfigs[].oauth2.proxyUrl
  - spec.dockerSDConfigs[].oauth2.tokenUrl
  - spec.dockerSDConfigs[].proxyUrl
  - spec.dockerSwarmSDConfigs[].host
  - spec.dockerSwarmSDConfigs[].oauth2.proxyUrl
  - spec.dockerSwarmSDConfigs[].oauth2.tokenUrl
  - spec.dockerSwarmSDConfigs[].proxyUrl
  - spec.ec2SDConfigs[].proxyUrl
  - spec.eurekaSDConfigs[].oauth2.proxyUrl
  - spec.eurekaSDConfigs[].oauth2.tokenUrl
  - spec.eurekaSDConfigs[].proxyUrl
  - spec.eurekaSDConfigs[].server
  - spec.hetznerSDConfigs[].oauth2.proxyUrl
  - spec.hetznerSDConfigs[].oauth2.tokenUrl
  - spec.hetznerSDConfigs[].proxyUrl
  - spec.httpSDConfigs[].oauth2.proxyUrl
  - spec.httpSDConfigs[].oauth2.tokenUrl
  - spec.httpSDConfigs[].proxyUrl
  - spec.httpSDConfigs[].url
  - spec.ionosSDConfigs[].oauth2.proxyUrl
  - spec.ionosSDConfigs[].oauth2.tokenUrl
  - spec.ionosSDConfigs[].proxyUrl
  - spec.kubernetesSDConfigs[].apiServer
  - spec.kubernetesSDConfigs[].oauth2.proxyUrl
  - spec.kubernetesSDConfigs[].oauth2.tokenUrl
  - spec.kubernetesSDConfigs[].proxyUrl
  - spec.kumaSDConfigs[].oauth2.proxyUrl
  - spec.kumaSDConfigs[].oauth2.tokenUrl
  - spec.kumaSDConfigs[].proxyUrl
  - spec.kumaSDConfigs[].server
  - spec.lightSailSDConfigs[].endpoint
  - spec.lightSailSDConfigs[].oauth2.proxyUrl
  - spec.lightSailSDConfigs[].oauth2.tokenUrl
  - spec.lightSailSDConfigs[].proxyUrl
  - spec.linodeSDConfigs[].oauth2.proxyUrl
  - spec.linodeSDConfigs[].oauth2.tokenUrl
  - spec.linodeSDConfigs[].proxyUrl
  - spec.nomadSDConfigs[].oauth2.proxyUrl
  - spec.nomadSDConfigs[].oauth2.tokenUrl
  - spec.nomadSDConfigs[].proxyUrl
  - spec.nomadSDConfigs[].server
  - spec.openstackSDConfigs[].identityEndpoint
  - spec.proxyUrl
  - spec.puppetDBSDConfigs[].oauth2.proxyUrl
  - spec.puppetDBSDConfigs[].oauth2.tokenUrl
  - spec.puppetDBSDConfigs[].proxyUrl
  - spec.puppetDBSDConfigs[].url
  - spec.scalewaySDConfigs[].apiURL
  - spec.scalewaySDConfigs[].proxyUrl
- kind: ServiceMonitor
  path:
  - spec.endpoints[].oauth2.proxyUrl
  - spec.endpoints[].oauth2.tokenUrl
  - spec.endpoints[].proxyUrl
- kind: ThanosRuler
  path:
  - spec.alertmanagersUrl[]
  - spec.queryEndpoints[]
- kind: Alertmanager
  portField: port
  path: spec.alertmanagerConfiguration.global.smtp.smartHost.host
- kind: Alertmanager
  port: 9094
  path: spec.additionalPeers[]
- kind: ScrapeConfig
  portField: port
  path: spec.dnsSDConfigs[].names[]
# A name such as ovh-eu stands for one of the endpoints that the client knows.
- kind: ScrapeConfig
  pattern: '(ovh|kimsufi|soyoustart)-[a-z]{2}'
  form: url-or-host
  path: spec.ovhcloudSDConfigs[].endpoint
# A target without a port has that of its scheme.
- kind: ScrapeConfig
  when: {spec.scheme: [https, HTTPS]}
  path: spec.staticConfigs[].targets[]
- kind: ScrapeConfig
  unless: {spec.scheme: [https, HTTPS]}
  port: 80
  path: spec.staticConfigs[].targets[]
- kind: Probe
  when: {spec.prober.scheme: [https, HTTPS]}
  path: spec.prober.url
- kind: Probe
  unless: {spec.prober.scheme: [https, HTTPS]}
  port: 80
  path: spec.prober.url
# A relabeling of __address__ chooses what is scraped. Without a replacement it copies a label, which can hold any host.
- kind: ServiceMonitor
  port: 80
  when: {'spec.endpoints[].relabelings[].targetLabel': __address__}
  path: spec.endpoints[].relabelings[].replacement
- kind: ServiceMonitor
  forbidden: true
  when: {'spec.endpoints[].relabelings[].targetLabel': __address__, 'spec.endpoints[].relabelings[].replacement': ""}
  path: spec.endpoints[].relabelings[].sourceLabels
- kind: PodMonitor
  port: 80
  when: {'spec.podMetricsEndpoints[].relabelings[].targetLabel': __address__}
  path: spec.podMetricsEndpoints[].relabelings[].replacement
- kind: PodMonitor
  forbidden: true
  when: {'spec.podMetricsEndpoints[].relabelings[].targetLabel': __address__, 'spec.podMetricsEndpoints[].relabelings[].replacement': ""}
  path: spec.podMetricsEndpoints[].relabelings[].sourceLabels
- kind: ScrapeConfig
  port: 80
  when: {'spec.relabelings[].targetLabel': __address__}
  path: spec.relabelings[].replacement
- kind: ScrapeConfig
  forbidden: true
  when: {'spec.relabelings[].targetLabel': __address__, 'spec.relabelings[].replacement': ""}
  path: spec.relabelings[].sourceLabels
- kind: Probe
  port: 80
  when: {'spec.targets.ingress.relabelingConfigs[].targetLabel': __address__}
  path: spec.targets.ingress.relabelingConfigs[].replacement
- kind: Probe
  forbidden: true
  when: {'spec.targets.ingress.relabelingConfigs[].targetLabel': __address__, 'spec.targets.ingress.relabelingConfigs[].replacement': ""}
  path: spec.targets.ingress.relabelingConfigs[].sourceLabels
- kind: Probe
  port: 80
  when: {'spec.targets.staticConfig.relabelingConfigs[].targetLabel': __address__}
  path: spec.targets.staticConfig.relabelingConfigs[].replacement
- kind: Probe
  forbidden: true
  when: {'spec.targets.staticConfig.relabelingConfigs[].targetLabel': __address__, 'spec.targets.staticConfig.relabelingConfigs[].replacement': ""}
  path: spec.targets.staticConfig.relabelingConfigs[].sourceLabels
- kind: [Prometheus, PrometheusAgent]
  port: 80
  when: {'spec.scrapeClasses[].relabelings[].targetLabel': __address__}
  path: spec.scrapeClasses[].relabelings[].replacement
- kind: [Prometheus, PrometheusAgent]
  forbidden: true
  when: {'spec.scrapeClasses[].relabelings[].targetLabel': __address__, 'spec.scrapeClasses[].relabelings[].replacement': ""}
  path: spec.scrapeClasses[].relabelings[].sourceLabels
- kind: Prometheus
  port: 80
  when: {'spec.alerting.alertmanagers[].relabelings[].targetLabel': __address__}
  path: spec.alerting.alertmanagers[].relabelings[].replacement
- kind: Prometheus
  forbidden: true
  when: {'spec.alerting.alertmanagers[].relabelings[].targetLabel': __address__, 'spec.alerting.alertmanagers[].relabelings[].replacement': ""}
  path: spec.alerting.alertmanagers[].relabelings[].sourceLabels
# These are shown to people.
- kind: AlertmanagerConfig
  ignore: true
  path:
  - spec.receivers[].discordConfigs[].avatarURL
  - spec.receivers[].opsgenieConfigs[].details
  - spec.receivers[].pagerdutyConfigs[].clientURL
  - spec.receivers[].pagerdutyConfigs[].details
  - spec.receivers[].pagerdutyConfigs[].pagerDutyImageConfigs
  - spec.receivers[].pagerdutyConfigs[].pagerDutyLinkConfigs
  - spec.receivers[].pushoverConfigs[].url
  - spec.receivers[].rocketchatConfigs[].actions
  - spec.receivers[].rocketchatConfigs[].iconURL
  - spec.receivers[].rocketchatConfigs[].imageURL
  - spec.receivers[].rocketchatConfigs[].thumbURL
  - spec.receivers[].rocketchatConfigs[].titleLink
  - spec.receivers[].slackConfigs[].actions
  - spec.receivers[].slackConfigs[].iconURL
  - spec.receivers[].slackConfigs[].imageURL
  - spec.receivers[].slackConfigs[].thumbURL
  - spec.receivers[].slackConfigs[].titleLink
- kind: [Alertmanager, Prometheus, PrometheusAgent, ThanosRuler]
  ignore: true
  path:
  - spec.alertQueryUrl
  - spec.externalPrefix
  - spec.externalUrl
- kind: PrometheusRule
  ignore: true
  path: spec.groups
