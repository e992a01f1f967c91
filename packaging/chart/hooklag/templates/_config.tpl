{{/* The config file of `hooklag trace`. */}}
{{- define "hooklag.config" -}}
{{- with .Values.trace -}}
netns = any
port = {{ join "," .ports | required "set trace.ports to the ports on which the pods take callbacks, as in --set 'trace.ports={443}'" }}
{{- range .containers }}
container = {{ . }}
{{- end }}
{{- range .paths }}
path = {{ . }}
{{- end }}
{{- range $process, $role := .roles }}
role = {{ $process }}={{ $role }}
{{- end }}
{{- range $key, $value := dict "callbacks-only" .callbacksOnly "event-id-only" .eventIdOnly "ntp" .ntp "max-offset" .maxOffset "entry" .entry "done" .done "visible" .visible "retain" $.Values.database.retain }}
{{- if $value }}
{{ $key }} = {{ $value }}
{{- end }}
{{- end }}
db = {{ include "hooklag.database" $ }}
quiet = true
{{- range $name, $route := .routes }}

[provider {{ $name }}]
{{- range $key, $value := $route }}
{{ $key }} = {{ $value }}
{{- end }}
{{- end }}
{{- end }}
{{- end }}
