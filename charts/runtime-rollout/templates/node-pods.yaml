{{- define "runtime-rollout.sccRules" }}
- apiGroups: [security.openshift.io]
  resources: [securitycontextconstraints]
  resourceNames: [privileged]
  verbs: [use]
{{- end }}

{{- $namespace := .Values.nodePods.namespace }}
{{- if eq $namespace .Release.Namespace }}
{{- fail "nodePods.namespace must differ from the release's namespace, as it admits privileged pods" }}
{{- end }}
{{ include "common.privilegedNamespace" (dict "root" . "name" $namespace) }}
{{- $accounts := list }}
{{- range list "shoal-agent" "shoal-payload" }}
{{- $accounts = append $accounts (dict "name" . "namespace" $namespace) }}
---
apiVersion: v1
kind: ServiceAccount
metadata:
  name: {{ . }}
  namespace: {{ quote $namespace }}
  labels: {{- include "common.labels" $ | nindent 4 }}
automountServiceAccountToken: false
{{- end }}
{{- if include "common.onOpenShift" . }}
---
{{ include "common.grant" (dict "root" . "kind" "Role" "name" "shoal-node-pods" "namespace" $namespace "accounts" $accounts "rules" (include "runtime-rollout.sccRules" .)) }}
{{- end }}
