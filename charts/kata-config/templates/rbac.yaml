{{/* What is read in the original's namespace is granted by name and not through a Role, which would go with that namespace. */}}
{{- define "kata-config.clusterRules" }}
{{ include "common.adapterRules" (dict "group" "kataconfiguration.openshift.io" "resource" "kataconfigs" "lease" "290f4947.kataconfiguration.openshift.io") }}
- apiGroups: [shoal.dev]
  resources: [featuresets]
  verbs: [list, watch]
# Only its version is read, to tell whether the FeatureSet is current.
- apiGroups: [""]
  resources: [configmaps]
  resourceNames: [osc-feature-gates]
  verbs: [get]
- apiGroups: [""]
  resources: [configmaps]
  resourceNames: [layered-image-deploy-cm]
  verbs: [list, watch]
- apiGroups: [machineconfiguration.openshift.io]
  resources: [machineconfigs]
  resourceNames: [50-enable-sandboxed-containers-extension, 50-enable-sandboxed-containers-image]
  verbs: [list, watch]
- apiGroups: [machineconfiguration.openshift.io]
  resources: [machineconfigpools]
  verbs: [list, watch]
- apiGroups: [apiextensions.k8s.io]
  resources: [customresourcedefinitions]
  resourceNames:
    - featuresets.shoal.dev
    - machineconfigs.machineconfiguration.openshift.io
    - machineconfigpools.machineconfiguration.openshift.io
    - securitycontextconstraints.security.openshift.io
  verbs: [list, watch]
# To release the original's finalizers and owner references. Changing an owner reference takes the right to delete.
- apiGroups: [node.k8s.io]
  resources: [runtimeclasses]
  verbs: [list, watch, patch]
- apiGroups: [node.k8s.io]
  resources: [runtimeclasses]
  resourceNames: [kata]
  verbs: [delete]
# For kata-monitor.
- apiGroups: [security.openshift.io]
  resources: [securitycontextconstraints]
  resourceNames: [sandboxed-containers-operator-scc]
  verbs: [list, watch, create, patch, delete]
- apiGroups: [""]
  resources: [namespaces]
  resourceNames: [{{ quote .Values.originalNamespace }}]
  verbs: [list, watch, patch]
- apiGroups: [apps]
  resources: [daemonsets]
  resourceNames: [openshift-sandboxed-containers-monitor, osc-rpm-install]
  verbs: [list, watch]
{{- end }}

{{- define "kata-config.originalNamespaceRules" }}
- apiGroups: [apps]
  resources: [daemonsets]
  resourceNames: [openshift-sandboxed-containers-monitor]
  verbs: [create, patch, delete]
- apiGroups: [apps]
  resources: [daemonsets]
  resourceNames: [osc-rpm-install]
  verbs: [delete]
{{- end }}

{{ include "common.clusterRole" (dict "root" . "rules" (include "kata-config.clusterRules" .)) }}
---
{{ include "common.role" (dict "root" . "namespace" .Values.originalNamespace "rules" (include "kata-config.originalNamespaceRules" .)) }}
