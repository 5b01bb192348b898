apiVersion: apps/v1
kind: Deployment
metadata:
  name: gpu-operator
  labels: {app.kubernetes.io/component: gpu-operator}
spec:
  selector: {matchLabels: {app: gpu-operator}}
  template:
    metadata: {labels: {app: gpu-operator}}
    spec: {containers: [{name: operator, image: "stand-in:{{ .Chart.AppVersion }}"}]}
{{- if .Values.devicePlugin.config.create }}
---
apiVersion: v1
kind: ConfigMap
metadata: {name: {{ .Values.devicePlugin.config.name }}}
data: {{ toJson .Values.devicePlugin.config.data }}
{{- end }}
