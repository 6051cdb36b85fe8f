{{- define "feature-gates.clusterRules" }}
- apiGroups: [shoal.dev]
  resources: [featuresets]
  verbs: [list, watch, create, patch]
- apiGroups: [shoal.dev]
  resources: [featuresets/status]
  verbs: [update]
# By name and not through a Role, which would go when the original's namespace is deleted.
- apiGroups: [""]
  resources: [configmaps]
  resourceNames: [osc-feature-gates]
  verbs: [get, list, watch]
- apiGroups: [""]
  resources: [events]
  verbs: [create, patch]
{{- end }}

{{- define "feature-gates.ownRules" }}
- apiGroups: [""]
  resources: [configmaps]
  resourceNames: [feature-gates-last-good]
  verbs: [get, list, watch, create, patch]
{{- end }}

{{ include "common.clusterRole" (dict "root" . "rules" (include "feature-gates.clusterRules" .)) }}
---
{{ include "common.role" (dict "root" . "namespace" .Release.Namespace "rules" (include "feature-gates.ownRules" .)) }}
