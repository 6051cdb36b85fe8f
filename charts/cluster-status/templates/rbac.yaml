{{- define "cluster-status.clusterRules" }}
{{- $names := list }}
{{- $platformKeepsItsOwn := and (.Capabilities.APIVersions.Has "config.openshift.io/v1/ClusterVersion") (not .Values.openshift.replacePlatform) }}
{{- range include "common.areas" . | fromYamlArray }}
{{- if not .Internal }}
{{- $names = append $names (printf "shoal-%s" .Name) }}
{{- if not (and .Platform $platformKeepsItsOwn) }}
{{- $names = append $names .Name }}
{{- end }}
{{- end }}
{{- end }}
{{- include "common.surveyRules" . }}
- apiGroups: [config.openshift.io]
  resources: [clusteroperators]
  resourceNames: {{ toJson $names }}
  verbs: [get, create, patch, delete]
- apiGroups: [config.openshift.io]
  resources: [clusteroperators/status]
  resourceNames: {{ toJson $names }}
  verbs: [update]
# This role owns the ClusterOperators, so that they go with the chart.
- apiGroups: [rbac.authorization.k8s.io]
  resources: [clusterroles]
  resourceNames: [shoal-cluster-status]
  verbs: [list, watch]
{{- end }}

{{ include "common.clusterRole" (dict "root" . "rules" (include "cluster-status.clusterRules" .)) }}
