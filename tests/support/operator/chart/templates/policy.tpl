{{- if .Values.clusterPolicy.deployCR }}
apiVersion: nvidia.com/v1
kind: ClusterPolicy
metadata:
  name: cluster-policy
  labels: {app.kubernetes.io/managed-by: {{ .Release.Service }}}
spec:
  operator: {}
  dcgm: {enabled: false}
  gfd: {enabled: true}
  nodeStatusExporter: {enabled: false}
  daemonsets:
    labels: {helm.sh/chart: gpu-operator-{{ .Chart.Version }}}
    {{- if .Values.daemonsets.annotations }}
    annotations: {{ toJson .Values.daemonsets.annotations }}
    {{- end }}
  mig:
    strategy: {{ .Values.mig.strategy }}
  driver:
    enabled: {{ .Values.driver.enabled }}
    version: {{ .Values.driver.version | quote }}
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
    {{- if .Values.migManager.config.name }}
    config: {name: {{ .Values.migManager.config.name }}}
    {{- end }}
  dcgmExporter:
    enabled: {{ .Values.dcgmExporter.enabled }}
    serviceMonitor: {{ toJson .Values.dcgmExporter.serviceMonitor }}
    {{- if .Values.dcgmExporter.config }}
    config: {name: {{ .Values.dcgmExporter.config.name }}}
    {{- end }}
{{- end }}
