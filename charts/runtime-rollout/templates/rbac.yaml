{{- define "runtime-rollout.clusterRules" }}
- apiGroups: [shoal.dev]
  resources: [runtimerollouts]
  verbs: [list, watch, patch]
- apiGroups: [shoal.dev]
  resources: [runtimerollouts/status]
  verbs: [update]
- apiGroups: [""]
  resources: [nodes]
  verbs: [list, watch, patch]
# To find live sandboxes, and what a drain must evict.
- apiGroups: [""]
  resources: [pods]
  verbs: [list, watch]
- apiGroups: [""]
  resources: [pods/eviction]
  verbs: [create]
- apiGroups: [node.k8s.io]
  resources: [runtimeclasses]
  verbs: [list, watch, create, patch, delete]
- apiGroups: [""]
  resources: [events]
  verbs: [create, patch]
{{- end }}

{{- define "runtime-rollout.nodeNamespaceRules" }}
- apiGroups: [""]
  resources: [pods]
  verbs: [create, patch, delete]
- apiGroups: [apps]
  resources: [controllerrevisions]
  verbs: [list, watch, create, patch, delete]
{{- end }}

{{ include "common.clusterRole" (dict "root" . "rules" (include "runtime-rollout.clusterRules" .)) }}
---
{{ include "common.role" (dict "root" . "namespace" .Values.nodePods.namespace "rules" (include "runtime-rollout.nodeNamespaceRules" .)) }}
