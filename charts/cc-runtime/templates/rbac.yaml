{{- define "cc-runtime.clusterRules" }}
{{ include "common.adapterRules" (dict "group" "confidentialcontainers.org" "resource" "ccruntimes" "lease" "69bf4d38.confidentialcontainers.org") }}
# For the takeover.
- apiGroups: [apps]
  resources: [daemonsets]
  resourceNames: [cc-operator-pre-install-daemon, cc-operator-post-uninstall-daemon, cc-operator-daemon-install, cc-operator-daemon-uninstall]
  verbs: [list, watch, delete]
- apiGroups: [admissionregistration.k8s.io]
  resources: [validatingadmissionpolicybindings]
  resourceNames: [shoal-cc-runtime-takeover]
  verbs: [list, watch]
{{- end }}

{{- define "cc-runtime.sourceRules" }}
- apiGroups: [""]
  resources: [secrets, configmaps]
  verbs: [list, watch]
{{- end }}

{{- define "cc-runtime.copyRules" }}
- apiGroups: [""]
  resources: [secrets, configmaps]
  verbs: [list, watch, create, patch, delete]
{{- end }}

{{ include "common.clusterRole" (dict "root" . "rules" (include "cc-runtime.clusterRules" .)) }}
---
{{ include "common.role" (dict "root" . "namespace" .Values.originalNamespace "rules" (include "cc-runtime.sourceRules" .)) }}
---
{{ include "common.role" (dict "root" . "namespace" .Values.nodePods.namespace "rules" (include "cc-runtime.copyRules" .)) }}
