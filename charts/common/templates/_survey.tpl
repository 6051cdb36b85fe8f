{{/* The cluster-wide rights of a service that reads how all others stand, and their ClusterOperators. */}}
{{- define "common.surveyRules" }}
{{- $definitions := list "clusteroperators.config.openshift.io" "clusterversions.config.openshift.io" }}
{{- range include "common.areas" . | fromYamlArray }}
{{- range .Services }}
{{- range .Kinds }}
{{- $definitions = append $definitions (printf "%s.%s" .Resource .Group) }}
- apiGroups: [{{ .Group }}]
  resources: [{{ .Resource }}]
  verbs: [list, watch]
{{- end }}
{{- end }}
{{- end }}
- apiGroups: [apiextensions.k8s.io]
  resources: [customresourcedefinitions]
  resourceNames: {{ toJson $definitions }}
  verbs: [list, watch]
- apiGroups: [apps]
  resources: [deployments]
  verbs: [list, watch]
- apiGroups: [coordination.k8s.io]
  resources: [leases]
  verbs: [list, watch]
- apiGroups: [config.openshift.io]
  resources: [clusteroperators, clusterversions]
  verbs: [list, watch]
{{- end }}
