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
  upgradePolicy: {autoUpgrade: true}
sandboxWorkloads: {enabled: false, defaultWorkload: container}
cdi: {enabled: true}
toolkit:
  enabled: true
  env: []
devicePlugin:
  enabled: true
  config: {create: false, name: "", default: "", data: {}}
migManager:
  enabled: true
  config: {name: "", default: all-disabled}
dcgmExporter:
  enabled: true
  serviceMonitor: {enabled: true, interval: 15s}
