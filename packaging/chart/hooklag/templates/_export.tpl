{{/* These take a list: the chart's context, and a destination's key under `export`. */}}

{{- define "hooklag.exporter" -}}
{{- $chart := first . }}
{{- $kind := last . }}
{{- $to := get $chart.Values.export $kind -}}
- name: export-{{ $kind }}
  {{- include "hooklag.image" $chart | nindent 2 }}
  args:
    - export
    - --follow
    - --wait
    - {{ print "--" $kind "=" $to.url | quote }}
    {{- if $to.headersSecret }}
    - --headers=/etc/hooklag/headers
    {{- end }}
    {{- if $to.caSecret }}
    - --cacert=/etc/hooklag/ca.crt
    {{- end }}
    {{- range $flag, $value := pick $to "service" "table" }}
    {{- if $value }}
    - {{ print "--" $flag "=" $value | quote }}
    {{- end }}
    {{- end }}
    - {{ include "hooklag.database" $chart }}
  securityContext:
    readOnlyRootFilesystem: true
    allowPrivilegeEscalation: false
    capabilities:
      drop: [ALL]
  resources: {{- toYaml $chart.Values.export.resources | nindent 4 }}
  terminationMessagePolicy: FallbackToLogsOnError
  volumeMounts:
    - {name: database, mountPath: /var/lib/hooklag}
    {{- if or $to.headersSecret $to.caSecret }}
    - {name: export-{{ $kind }}, mountPath: /etc/hooklag, readOnly: true}
    {{- end }}
{{- end }}

{{- define "hooklag.exporterSecrets" -}}
{{- $to := get (first .).Values.export (last .) }}
{{- if or $to.headersSecret $to.caSecret -}}
- name: export-{{ last . }}
  projected:
    defaultMode: 256 # 0400
    sources:
      {{- range $key, $secret := dict "headers" $to.headersSecret "ca.crt" $to.caSecret }}
      {{- if $secret }}
      - secret:
          name: {{ quote $secret }}
          items: [{key: {{ $key }}, path: {{ $key }}}]
      {{- end }}
      {{- end }}
{{- end }}
{{- end }}
