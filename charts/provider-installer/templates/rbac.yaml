{{- define "provider-installer.clusterRules" }}
# A release may hold objects of any kind, and roles that grant anything, so no narrower list of kinds would work
# or would limit this account. See the trust model in docs/providers.md.
- apiGroups: ["*"]
  resources: ["*"]
  verbs: [get, list, watch, create, patch, delete]
- apiGroups: [operator.cluster.x-k8s.io]
  resources: ["*/status"]
  verbs: [update]
- apiGroups: [rbac.authorization.k8s.io]
  resources: [roles, clusterroles]
  verbs: [bind, escalate]
{{- end }}

{{ include "common.clusterRole" (dict "root" . "rules" (include "provider-installer.clusterRules" .)) }}
