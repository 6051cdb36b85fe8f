# The install DaemonSet of the Confidential Containers operator, on nodes that it has finished with.
apiVersion: v1
kind: ServiceAccount
metadata: {name: cc-operator-controller-manager, namespace: confidential-containers-system}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata: {name: cc-operator}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: "system:node"}
subjects: [{kind: ServiceAccount, name: cc-operator-controller-manager, namespace: confidential-containers-system}]
---
apiVersion: apps/v1
kind: DaemonSet
metadata: {name: cc-operator-daemon-install, namespace: confidential-containers-system}
spec:
  selector: {matchLabels: {name: cc-operator-daemon-install}}
  template:
    metadata: {labels: {name: cc-operator-daemon-install}}
    spec:
      serviceAccountName: cc-operator-controller-manager
      hostPID: true
      containers:
        - name: cc-runtime-install-pod
          image: IMAGE
          # With no action, the script only sleeps.
          command: [/opt/kata-artifacts/scripts/kata-deploy.sh]
          lifecycle:
            preStop:
              exec: {command: [/opt/kata-artifacts/scripts/kata-deploy.sh, reset]}
          env: [{name: NODE_NAME, valueFrom: {fieldRef: {fieldPath: spec.nodeName}}}]
          securityContext: {privileged: true}
