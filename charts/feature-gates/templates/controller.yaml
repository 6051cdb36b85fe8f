{{ include "common.controller" (dict "root" . "args" (list (printf "--source-namespace=%s" .Values.originalNamespace))) }}
---
{{ include "common.namespace" (dict "root" . "name" .Values.originalNamespace) }}
