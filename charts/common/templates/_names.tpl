{{/* A service has one fixed name, as a cluster runs one of each. */}}
{{- define "common.labels" -}}
app.kubernetes.io/name: {{ .Chart.Name }}
app.kubernetes.io/part-of: shoal
app.kubernetes.io/version: {{ include "common.version" . | trunc 63 | trimAll "-_." | quote }}
shoal.dev/service: {{ .Chart.Name }}
{{- end }}

{{- define "common.metadata" -}}
name: {{ .Chart.Name }}
namespace: {{ .Release.Namespace | quote }}
labels: {{- include "common.labels" . | nindent 2 }}
{{- end }}

{{- define "common.version" -}}
{{ .Values.image.tag | default .Chart.AppVersion }}
{{- end }}

{{/* The image of one of Shoal's commands. Takes (list $ COMMAND). */}}
{{- define "common.image" -}}
{{- $root := index . 0 -}}
{{- $command := index . 1 -}}
{{- get $root.Values.image.overrides $command | default (printf "%s/%s:%s" (trimSuffix "/" $root.Values.global.imageRegistry) $command (include "common.version" $root)) -}}
{{- end }}

{{/* Another project's image, from the mirror if there is one. Takes (list $ REFERENCE). */}}
{{- define "common.foreignImage" -}}
{{- $mirror := (index . 0).Values.global.imageMirror -}}
{{- if and $mirror (index . 1) -}}
{{ trimSuffix "/" $mirror }}/{{ index . 1 | splitList "/" | rest | join "/" }}
{{- else -}}
{{ index . 1 }}
{{- end -}}
{{- end }}

{{- define "common.onOpenShift" -}}
{{ if .Capabilities.APIVersions.Has "security.openshift.io/v1" }}true{{ end }}
{{- end }}
