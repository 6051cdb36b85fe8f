{{- if eq .Values.originalNamespace .Values.nodePods.namespace }}
{{- fail "originalNamespace must differ from nodePods.namespace, as Secrets are copied from one to the other" }}
{{- end }}
{{- $args := list
  (printf "--original-namespace=%s" .Values.originalNamespace)
  (printf "--node-namespace=%s" .Values.nodePods.namespace) }}
{{ include "common.controller" (dict "root" . "args" $args) }}
---
{{ include "common.namespace" (dict "root" . "name" .Values.originalNamespace) }}
---
{{ include "common.privilegedNamespace" (dict "root" . "name" .Values.nodePods.namespace) }}
