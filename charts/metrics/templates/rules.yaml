{{- if and .Values.alerts.enabled .Values.global.monitoring.enabled (.Capabilities.APIVersions.Has "monitoring.coreos.com/v1/PrometheusRule") }}
{{- $groups := list }}
{{- range $path, $_ := .Files.Glob "rules/*.yaml" }}
{{- /* OpenShift has its own alerts on ClusterOperators. */}}
{{- if not (and (eq $path "rules/cluster-operators.yaml") ($.Capabilities.APIVersions.Has "config.openshift.io/v1/ClusterVersion")) }}
{{- $groups = concat $groups ($.Files.Get $path | fromYaml).groups }}
{{- end }}
{{- end }}
{{- range $groups }}
{{- range .rules }}
{{- if .alert }}
{{- $_ := set .labels "part_of" "shoal" }}
{{- $_ := set .annotations "runbook_url" (printf "%s#%s" $.Values.alerts.runbookURL (lower .alert)) }}
{{- end }}
{{- end }}
{{- end }}
apiVersion: monitoring.coreos.com/v1
kind: PrometheusRule
metadata:
  name: shoal
  namespace: {{ .Release.Namespace | quote }}
  labels: {{- merge (include "common.labels" . | fromYaml) .Values.global.monitoring.labels | toYaml | nindent 4 }}
spec:
  groups: {{- toYaml $groups | nindent 4 }}
{{- end }}
