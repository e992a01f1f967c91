{{- if .Values.metrics.podMonitor.enabled -}}
apiVersion: monitoring.coreos.com/v1
kind: PodMonitor
metadata:
  name: {{ include "hooklag.name" . }}
  namespace: {{ quote .Release.Namespace }}
  labels: {{- merge (include "hooklag.labels" . | fromYaml) (.Values.metrics.podMonitor.labels | default dict) | toYaml | nindent 4 }}
spec:
  selector:
    matchLabels: {{- include "hooklag.selector" . | nindent 6 }}
  podMetricsEndpoints:
    - port: metrics
      interval: {{ .Values.metrics.podMonitor.interval }}
      # No label names the pod or its address, so a node's series go on through a rollout.
      relabelings:
        - {action: replace, sourceLabels: [__meta_kubernetes_pod_node_name], targetLabel: instance}
        - {action: replace, sourceLabels: [__meta_kubernetes_pod_node_name], targetLabel: node}
        - {action: replace, replacement: {{ include "hooklag.name" . }}, targetLabel: job}
        - {action: labeldrop, regex: pod}
{{- end }}
