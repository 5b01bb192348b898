---
nfd:
  enabled: true
clusterPolicy:
  deployCR: true
operator:
  upgradeCRD: true
  resources: {}
daemonsets:
  annotations: {}
mig:
  strategy: single
driver:
  enabled: true
  version: "595.91.07"
toolkit:
  enabled: true
  env: []
devicePlugin:
  enabled: true
  config: {create: false, name: "", default: "", data: {}}
migManager:
  enabled: true
  config: {name: ""}
dcgmExporter:
  enabled: true
  serviceMonitor: {enabled: true, interval: 15s}
