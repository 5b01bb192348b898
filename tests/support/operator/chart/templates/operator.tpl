apiVersion: apps/v1
kind: Deployment
metadata:
  name: gpu-operator
  labels: {app.kubernetes.io/component: gpu-operator}
spec:
  selector: {matchLabels: {app: gpu-operator}}
  template:
    metadata: {labels: {app: gpu-operator}}
    spec:
      containers:
        - name: operator
          image: stand-in:{{ .Values.operator.version | default .Chart.AppVersion }}
          {{- range $name := list "logLevel" }}
          {{- with get $.Values $name }}
          args: [{{ . }}]
          {{- end }}
          {{- end }}
          resources: {{ toJson .Values.operator.resources }}
{{- if .Values.gpuCluster }}
---
apiVersion: nvidia.com/v1alpha1
kind: GPUCluster
metadata: {name: gpu-cluster}
spec: {daemonsets: {{ toJson .Values.daemonsets }}}
{{- end }}
{{- if .Values.devicePlugin.config.create }}
---
apiVersion: v1
kind: ConfigMap
metadata: {name: {{ .Values.devicePlugin.config.name }}}
data: {{ toJson .Values.devicePlugin.config.data }}
{{- end }}
