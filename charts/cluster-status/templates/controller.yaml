{{- $args := list
  (printf "--degraded-after=%s" .Values.degradedAfter)
  (printf "--block-upgrades=%t" .Values.openshift.blockUpgrades)
  (printf "--replace-platform=%t" .Values.openshift.replacePlatform)
  "--owner-role=shoal-cluster-status" }}
{{ include "common.controller" (dict "root" . "args" $args) }}
