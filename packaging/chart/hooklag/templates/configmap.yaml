apiVersion: v1
kind: ConfigMap
metadata:
  name: {{ include "hooklag.name" . }}
  namespace: {{ quote .Release.Namespace }}
  labels: {{- include "hooklag.labels" . | nindent 4 }}
data:
  hooklag.conf: | {{- include "hooklag.config" . | nindent 4 }}
