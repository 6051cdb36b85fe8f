{{- define "metrics.clusterRules" }}
{{- include "common.surveyRules" . }}
- apiGroups: [""]
  resources: [pods]
  verbs: [list, watch]
- apiGroups: [node.k8s.io]
  resources: [runtimeclasses]
  verbs: [list, watch]
{{- end }}

{{ include "common.clusterRole" (dict "root" . "rules" (include "metrics.clusterRules" .)) }}
