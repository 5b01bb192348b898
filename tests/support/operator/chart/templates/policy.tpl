{{- if .Values.clusterPolicy.deployCR }}
apiVersion: nvidia.com/v1
kind: ClusterPolicy
metadata:
  name: cluster-policy
  labels: {app.kubernetes.io/managed-by: {{ .Release.Service }}}
spec:
  operator:
    runtimeClass: nvidia
    {{- if .Values.operator.defaultGPUMode }}
    defaultGPUMode: {{ .Values.operator.defaultGPUMode }}
    {{- end }}
  dcgm: {enabled: false}
  gfd: {enabled: true}
  nodeStatusExporter: {enabled: false}
  daemonsets:
    labels: {helm.sh/chart: gpu-operator-{{ .Chart.Version }}}
    {{- if .Values.daemonsets.annotations }}
    annotations: {{ toJson .Values.daemonsets.annotations }}
    {{- end }}
  mig:
    {{- if .Values.mig.strategy }}
    strategy: {{ .Values.mig.strategy }}
    {{- end }}
  sandboxWorkloads:
    enabled: {{ .Values.sandboxWorkloads.enabled }}
    defaultWorkload: {{ .Values.sandboxWorkloads.defaultWorkload }}
  cdi:
    enabled: {{ .Values.cdi.enabled }}
  driver:
    enabled: {{ .Values.driver.enabled }}
    version: {{ .Values.driver.version | quote }}
    upgradePolicy: {autoUpgrade: {{ .Values.driver.upgradePolicy.autoUpgrade }}}
  toolkit:
    enabled: {{ .Values.toolkit.enabled }}
    {{- if .Values.toolkit.env }}
    env: {{ toJson .Values.toolkit.env }}
    {{- end }}
  devicePlugin:
    enabled: {{ .Values.devicePlugin.enabled }}
    {{- if .Values.devicePlugin.config.name }}
    config:
      name: {{ .Values.devicePlugin.config.name }}
      default: {{ .Values.devicePlugin.config.default | quote }}
    {{- end }}
  migManager:
    enabled: {{ .Values.migManager.enabled }}
    config:
      {{- if .Values.migManager.config.name }}
      name: {{ .Values.migManager.config.name }}
      {{- end }}
      default: {{ .Values.migManager.config.default | quote }}
  dcgmExporter:
    enabled: {{ .Values.dcgmExporter.enabled }}
    serviceMonitor: {{ toJson .Values.dcgmExporter.serviceMonitor }}
    {{- if .Values.dcgmExporter.config }}
    config: {name: {{ .Values.dcgmExporter.config.name }}}
    {{- end }}
{{- end }}
