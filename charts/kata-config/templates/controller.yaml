{{- $args := list
  (printf "--original-namespace=%s" .Values.originalNamespace)
  (printf "--extension=%s" .Values.machineConfig.extension)
  (printf "--default-image=%s" (include "common.foreignImage" (list . .Values.nodePods.defaultImage)))
  (printf "--monitor-image=%s" (include "common.foreignImage" (list . .Values.monitor.image))) }}
{{ include "common.controller" (dict "root" . "args" $args) }}
---
{{ include "common.namespace" (dict "root" . "name" .Values.originalNamespace) }}
