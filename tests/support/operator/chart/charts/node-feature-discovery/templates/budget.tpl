{{- if .Values.master.podDisruptionBudget.enable }}
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata: {name: nfd-master}
spec: {{ toJson (omit .Values.master.podDisruptionBudget "enable") }}
{{- end }}
