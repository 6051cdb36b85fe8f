{{- define "metrics.dashboards" }}
{{- range $path, $_ := .root.Files.Glob .files }}
---
apiVersion: v1
kind: ConfigMap
metadata:
  name: {{ $.prefix }}{{ base $path | trimSuffix ".json" }}
  namespace: {{ quote $.namespace }}
  labels: {{- merge (include "common.labels" $.root | fromYaml) ($.labels | default dict) | toYaml | nindent 4 }}
  {{- with $.annotations }}
  annotations: {{- toYaml . | nindent 4 }}
  {{- end }}
data:
  shoal-{{ base $path }}: {{ $.root.Files.Get $path | fromJson | toRawJson | quote }}
{{- end }}
{{- end }}

{{- with .Values.dashboards }}
{{- if .enabled }}
{{- include "metrics.dashboards" (dict "root" $ "files" "dashboards/*.json" "prefix" "shoal-dashboard-"
  "namespace" (.namespace | default $.Release.Namespace) "labels" .labels "annotations" .annotations) }}
{{- if and .console ($.Capabilities.APIVersions.Has "console.openshift.io/v1") }}
{{- include "metrics.dashboards" (dict "root" $ "files" "dashboards/console/*.json" "prefix" "grafana-dashboard-shoal-"
  "namespace" "openshift-config-managed" "labels" (dict "console.openshift.io/dashboard" "true")) }}
{{- end }}
{{- end }}
{{- end }}
