{{/* Granted also where the API is absent, since it may appear later. */}}
{{- define "runtime-rollout.machineConfigRules" }}
- apiGroups: [machineconfiguration.openshift.io]
  resources: [machineconfigs, machineconfigpools, containerruntimeconfigs]
  verbs: [list, watch, create, patch, delete]
- apiGroups: [apiextensions.k8s.io]
  resources: [customresourcedefinitions]
  resourceNames:
    - machineconfigs.machineconfiguration.openshift.io
    - machineconfigpools.machineconfiguration.openshift.io
    - containerruntimeconfigs.machineconfiguration.openshift.io
  verbs: [list, watch]
{{- end }}

{{ include "common.grant" (dict "root" . "kind" "ClusterRole" "name" "shoal-runtime-rollout-machine-config" "rules" (include "runtime-rollout.machineConfigRules" .)) }}
