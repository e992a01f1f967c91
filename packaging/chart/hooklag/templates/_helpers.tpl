{{- define "hooklag.name" -}}
{{ contains "hooklag" .Release.Name | ternary .Release.Name (print .Release.Name "-hooklag") }}
{{- end }}

{{- define "hooklag.selector" -}}
app.kubernetes.io/name: hooklag
app.kubernetes.io/instance: {{ quote .Release.Name }}
{{- end }}

{{- define "hooklag.labels" -}}
{{ include "hooklag.selector" . }}
app.kubernetes.io/version: {{ quote .Chart.AppVersion }}
app.kubernetes.io/managed-by: {{ .Release.Service }}
{{- end }}

{{- define "hooklag.image" -}}
{{- with .Values.image -}}
{{- $name := required "set image.repository to where you pushed or loaded the image of `make image`" .repository -}}
image: {{ empty .digest | ternary (print $name ":" (default $.Chart.AppVersion .tag)) (print $name "@" .digest) | quote }}
imagePullPolicy: {{ .pullPolicy }}
{{- end }}
{{- end }}

{{/* Neither name can hold a "_", so no two releases share a folder. */}}
{{- define "hooklag.hostPath" -}}
{{ .Values.database.hostPath | default (print "/var/lib/hooklag-pods/" .Release.Namespace "_" .Release.Name) }}
{{- end }}

{{- define "hooklag.database" -}}
/var/lib/hooklag/callbacks.db
{{- end }}
