{{- $hasAppArmorField := semverCompare ">=1.30.0-0" .Capabilities.KubeVersion.Version }}
{{- $exports := list }}
{{- range list "otlp" "clickhouse" }}
{{- if (get $.Values.export .).url }}
{{- $exports = append $exports . }}
{{- end }}
{{- end }}
{{- $annotations := dict "checksum/config" (include "hooklag.config" . | sha256sum) "kubectl.kubernetes.io/default-container" "hooklag" }}
{{- if and .Values.metrics.annotations (not .Values.metrics.podMonitor.enabled) }}
{{- $_ := set $annotations "prometheus.io/scrape" "true" }}
{{- $_ := set $annotations "prometheus.io/port" (toString .Values.metrics.port) }}
{{- end }}
{{- if not $hasAppArmorField }}
{{- $_ := set $annotations "container.apparmor.security.beta.kubernetes.io/hooklag" "unconfined" }}
{{- end -}}
apiVersion: apps/v1
kind: DaemonSet
metadata:
  name: {{ include "hooklag.name" . }}
  namespace: {{ quote .Release.Namespace }}
  labels: {{- include "hooklag.labels" . | nindent 4 }}
spec:
  selector:
    matchLabels: {{- include "hooklag.selector" . | nindent 6 }}
  # A node's old pod has ended before its new one starts, so only one has the database.
  updateStrategy:
    type: RollingUpdate
    rollingUpdate:
      maxSurge: 0
      maxUnavailable: {{ .Values.maxUnavailable }}
  minReadySeconds: 5
  template:
    metadata:
      labels: {{- merge (include "hooklag.labels" . | fromYaml) (.Values.podLabels | default dict) | toYaml | nindent 8 }}
      annotations: {{- merge $annotations (.Values.podAnnotations | default dict) | toYaml | nindent 8 }}
    spec:
      hostPID: true
      automountServiceAccountToken: false
      enableServiceLinks: false
      securityContext:
        # Kubernetes gives capabilities only to root. The process that parses traffic leaves root.
        runAsUser: 0
        runAsGroup: 0
        seccompProfile: {type: RuntimeDefault}
        {{- with .Values.seLinuxType }}
        seLinuxOptions: {type: {{ quote . }}}
        {{- end }}
      {{- range $field, $value := pick .Values "nodeSelector" "affinity" "tolerations" "priorityClassName" }}
      {{- if $value }}
      {{- dict $field $value | toYaml | nindent 6 }}
      {{- end }}
      {{- end }}
      {{- with .Values.image.pullSecrets }}
      imagePullSecrets:
        {{- range . }}
        - name: {{ quote . }}
        {{- end }}
      {{- end }}
      containers:
        - name: hooklag
          {{- include "hooklag.image" . | nindent 10 }}
          args:
            - trace
            - --config=/etc/hooklag/hooklag.conf
            - --host=$(NODE_NAME)
            # The brackets suit an address of either family.
            - --metrics=[$(POD_IP)]:{{ .Values.metrics.port }}
          env:
            - name: NODE_NAME
              valueFrom: {fieldRef: {fieldPath: spec.nodeName}}
            - name: POD_IP
              valueFrom: {fieldRef: {fieldPath: status.podIP}}
          ports:
            - {name: metrics, containerPort: {{ .Values.metrics.port }}}
          securityContext:
            readOnlyRootFilesystem: true
            allowPrivilegeEscalation: false
            capabilities:
              drop: [ALL]
              add: [SYS_ADMIN, SYS_PTRACE, DAC_READ_SEARCH, SETUID, SETGID, SYS_RESOURCE]
            {{- if $hasAppArmorField }}
            appArmorProfile: {type: Unconfined}
            {{- end }}
          startupProbe:
            httpGet: {path: /healthz, port: metrics}
            periodSeconds: 2
            timeoutSeconds: 5
            failureThreshold: 300
          livenessProbe:
            httpGet: {path: /healthz, port: metrics}
            periodSeconds: 10
            timeoutSeconds: 5
            failureThreshold: 6
          readinessProbe:
            httpGet: {path: /readyz, port: metrics}
            periodSeconds: 10
            timeoutSeconds: 5
          resources: {{- toYaml .Values.resources | nindent 12 }}
          terminationMessagePolicy: FallbackToLogsOnError
          volumeMounts:
            - {name: config, mountPath: /etc/hooklag, readOnly: true}
            - {name: database, mountPath: /var/lib/hooklag}
            - {name: tmp, mountPath: /tmp}
        {{- range $exports }}
        {{- include "hooklag.exporter" (list $ .) | nindent 8 }}
        {{- end }}
      volumes:
        - name: config
          configMap: {name: {{ include "hooklag.name" . }}}
        - name: database
          hostPath: {path: {{ include "hooklag.hostPath" . | quote }}, type: DirectoryOrCreate}
        # For the temporary files of `diagnose` and `export --sqlite`.
        - name: tmp
          emptyDir: {}
        {{- range $exports }}
        {{- include "hooklag.exporterSecrets" (list $ .) | nindent 8 }}
        {{- end }}
