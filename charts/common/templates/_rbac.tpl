{{/* Cluster-wide rights of the controller. Takes a dict: root, and rules (YAML text). */}}
{{- define "common.clusterRole" -}}
{{ include "common.grant" (dict "root" .root "kind" "ClusterRole" "name" (printf "shoal-%s" .root.Chart.Name) "rules" .rules) }}
{{- end }}

{{/* Rights of the controller in one namespace. Takes a dict: root, namespace, and rules (YAML text). */}}
{{- define "common.role" -}}
{{ include "common.grant" (dict "root" .root "kind" "Role" "name" (printf "shoal-%s" .root.Chart.Name) "namespace" .namespace "rules" .rules) }}
{{- end }}

{{- define "common.leaseRole" -}}
{{- $rules := list
  (dict "apiGroups" (list "coordination.k8s.io") "resources" (list "leases") "verbs" (list "create"))
  (dict "apiGroups" (list "coordination.k8s.io") "resources" (list "leases") "verbs" (list "get" "update") "resourceNames" (list .Chart.Name)) -}}
{{ include "common.grant" (dict "root" . "kind" "Role" "name" (printf "shoal-%s-lease" .Chart.Name) "namespace" .Release.Namespace "rules" (toYaml $rules)) }}
{{- end }}

{{/*
A role and its binding. Takes a dict: root, kind, name, rules (YAML text), namespace for a Role,
and optionally accounts (a list of dicts with name and namespace) in place of the controller's.
*/}}
{{- define "common.grant" -}}
apiVersion: rbac.authorization.k8s.io/v1
kind: {{ .kind }}
metadata: {{- include "common.grantMetadata" . | nindent 2 }}
rules: {{- .rules | trim | nindent 2 }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: {{ .kind }}Binding
metadata: {{- include "common.grantMetadata" . | nindent 2 }}
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: {{ .kind }}
  name: {{ .name }}
subjects:
  {{- range .accounts | default (list (dict "name" .root.Chart.Name "namespace" .root.Release.Namespace)) }}
  - kind: ServiceAccount
    name: {{ .name }}
    namespace: {{ quote .namespace }}
  {{- end }}
{{- end }}

{{- define "common.grantMetadata" -}}
name: {{ .name }}
{{- with .namespace }}
namespace: {{ quote . }}
{{- end }}
labels: {{- include "common.labels" .root | nindent 2 }}
{{- end }}
