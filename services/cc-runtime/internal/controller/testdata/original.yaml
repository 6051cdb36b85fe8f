# What the original operator has made once a CcRuntime is installed, cut down to what a takeover meets.
apiVersion: v1
kind: Namespace
metadata: {name: confidential-containers-system}
---
apiVersion: coordination.k8s.io/v1
kind: Lease
metadata: {name: 69bf4d38.confidentialcontainers.org, namespace: confidential-containers-system}
spec: {holderIdentity: original, leaseDurationSeconds: 3600}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata: {name: cc-operator}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: "system:node"}
subjects: [{kind: ServiceAccount, name: cc-operator-controller-manager, namespace: confidential-containers-system}]
---
apiVersion: node.k8s.io/v1
kind: RuntimeClass
metadata: {name: kata-qemu}
handler: kata-qemu
scheduling:
  nodeSelector: {katacontainers.io/kata-runtime: "true"}
---
apiVersion: node.k8s.io/v1
kind: RuntimeClass
metadata: {name: kata}
handler: kata-qemu
scheduling:
  nodeSelector: {katacontainers.io/kata-runtime: "true"}
---
apiVersion: apps/v1
kind: DaemonSet
metadata:
  name: cc-operator-pre-install-daemon
  namespace: confidential-containers-system
spec:
  selector: {matchLabels: {name: cc-operator-pre-install-daemon}}
  template:
    metadata: {labels: {name: cc-operator-pre-install-daemon}}
    spec:
      nodeSelector: {node.kubernetes.io/worker: ""}
      containers:
        - name: payload
          image: quay.io/confidential-containers/reqs-payload:latest
---
apiVersion: apps/v1
kind: DaemonSet
metadata:
  name: cc-operator-daemon-install
  namespace: confidential-containers-system
  ownerReferences: [{apiVersion: confidentialcontainers.org/v1beta1, kind: CcRuntime, name: coco, uid: OWNER_UID, controller: true}]
spec:
  selector: {matchLabels: {name: cc-operator-daemon-install}}
  template:
    metadata: {labels: {name: cc-operator-daemon-install}}
    spec:
      nodeSelector: {node.kubernetes.io/worker: ""}
      containers:
        - name: payload
          image: quay.io/kata-containers/kata-deploy:3.23.0
          command: [/opt/kata-artifacts/scripts/kata-deploy.sh, install]
          lifecycle:
            preStop:
              exec: {command: [/opt/kata-artifacts/scripts/kata-deploy.sh, reset]}
---
apiVersion: apps/v1
kind: DaemonSet
metadata:
  name: cc-operator-daemon-uninstall
  namespace: confidential-containers-system
  ownerReferences: [{apiVersion: confidentialcontainers.org/v1beta1, kind: CcRuntime, name: coco, uid: OWNER_UID, controller: true}]
spec:
  selector: {matchLabels: {name: cc-operator-daemon-uninstall}}
  template:
    metadata: {labels: {name: cc-operator-daemon-uninstall}}
    spec:
      nodeSelector: {confidentialcontainers.org/startuninstall: "true"}
      containers:
        - name: payload
          image: quay.io/kata-containers/kata-deploy:3.23.0
          command: [/opt/kata-artifacts/scripts/kata-deploy.sh, cleanup]
