{{/*
Deleting one of the original's install pods runs its preStop hook, whatever the grace period. The hook
unlabels its node, and then restarts the runtime and the kubelet. It stops at its first error, which this supplies.
*/}}
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata:
  name: shoal-cc-runtime-takeover
  labels: {{- include "common.labels" . | nindent 4 }}
spec:
  failurePolicy: Ignore
  matchConstraints:
    resourceRules:
      - apiGroups: [""]
        apiVersions: [v1]
        operations: [UPDATE]
        resources: [nodes]
  matchConditions:
    - name: install-pod
      expression: >-
        request.userInfo.username.endsWith(":cc-operator-controller-manager") &&
        request.userInfo.extra[?"authentication.kubernetes.io/pod-name"].orValue([]).exists(name, name.startsWith("cc-operator-daemon-install-"))
  validations:
    - expression: oldObject.metadata.labels.all(key, key in object.metadata.labels)
      message: Shoal is taking this node over, so the original's install pod may not reset it
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicyBinding
metadata:
  name: shoal-cc-runtime-takeover
  labels: {{- include "common.labels" . | nindent 4 }}
spec:
  policyName: shoal-cc-runtime-takeover
  validationActions: [Deny]
