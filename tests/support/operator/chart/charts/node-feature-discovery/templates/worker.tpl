apiVersion: v1
kind: ConfigMap
metadata: {name: nfd-worker}
data: {worker.conf: {{ .Values.worker.config | toJson | quote }}}
