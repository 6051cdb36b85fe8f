{{/* The rights of a stage with usesAPI. RuntimeClasses are left out on purpose: a payload's clean-up on one node would delete them for all. */}}
{{- define "runtime-rollout.payloadRules" }}
- apiGroups: [""]
  resources: [nodes]
  verbs: [get, list, watch, patch]
# kata-deploy fails unless it may look for its other installations, and for node-feature-discovery.
- apiGroups: [apps]
  resources: [daemonsets]
  verbs: [get, list]
- apiGroups: [apiextensions.k8s.io]
  resources: [customresourcedefinitions]
  resourceNames: [nodefeaturerules.nfd.k8s-sigs.io]
  verbs: [list]
{{- end }}

{{- $namespace := .Values.nodePods.namespace }}
{{- $accounts := list (dict "name" "shoal-payload" "namespace" $namespace) }}
{{ include "common.grant" (dict "root" . "kind" "ClusterRole" "name" "shoal-payload" "accounts" $accounts "rules" (include "runtime-rollout.payloadRules" .)) }}
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata:
  name: shoal-payload
  labels: {{- include "common.labels" . | nindent 4 }}
spec:
  matchConstraints:
    resourceRules:
      - apiGroups: [""]
        apiVersions: [v1]
        operations: [UPDATE]
        resources: [nodes]
  matchConditions:
    - name: payload
      expression: request.userInfo.username == "system:serviceaccount:{{ $namespace }}:shoal-payload"
  validations:
    - expression: request.name in request.userInfo.extra[?"authentication.kubernetes.io/node-name"].orValue([])
      message: a payload may change only the node that it runs on
    - expression: object.spec == oldObject.spec
      message: a payload may change only its node's metadata
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicyBinding
metadata:
  name: shoal-payload
  labels: {{- include "common.labels" . | nindent 4 }}
spec:
  policyName: shoal-payload
  validationActions: [Deny]
