{{- $args := list
  (printf "--node-namespace=%s" .Values.nodePods.namespace)
  (printf "--node-priority-class=%s" .Values.nodePods.priorityClassName)
  (printf "--agent-image=%s" (include "common.image" (list . "shoal-agent")))
  (printf "--agent-pull-policy=%s" .Values.global.imagePullPolicy) }}
{{- range .Values.global.imagePullSecrets }}
{{- $args = append $args (printf "--agent-pull-secret=%s" .name) }}
{{- end }}
{{ include "common.controller" (dict "root" . "args" $args) }}
