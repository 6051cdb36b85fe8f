# What the sandboxed-containers operator has made for a KataConfig at log level debug. UID stands for the KataConfig's.
apiVersion: machineconfiguration.openshift.io/v1
kind: ContainerRuntimeConfig
metadata:
  name: kata-crio-config
spec:
  containerRuntimeConfig: {logLevel: debug}
  machineConfigPoolSelector:
    matchLabels: {pools.operator.machineconfiguration.openshift.io/kata-oc: ""}
---
apiVersion: machineconfiguration.openshift.io/v1
kind: MachineConfig
metadata:
  name: 50-enable-sandboxed-containers-extension
  labels: {app: example-kataconfig, machineconfiguration.openshift.io/role: kata-oc}
spec:
  # The file, the kernel and the second extension were added by hand, which the original never undoes.
  config: {ignition: {version: 3.2.0}, passwd: {}, storage: {files: [{path: /etc/motd}]}, systemd: {}}
  kernelType: realtime
  extensions: [sandboxed-containers, usbguard]
---
apiVersion: machineconfiguration.openshift.io/v1
kind: MachineConfigPool
metadata:
  name: kata-oc
  labels: {pools.operator.machineconfiguration.openshift.io/kata-oc: ""}
spec:
  machineConfigSelector:
    matchExpressions: [{key: machineconfiguration.openshift.io/role, operator: In, values: [kata-oc, worker]}]
  nodeSelector:
    matchLabels: {node-role.kubernetes.io/kata-oc: ""}
---
apiVersion: node.k8s.io/v1
kind: RuntimeClass
metadata:
  name: kata
  finalizers: [kataconfig.openshift.io/runtime-class-cleanup]
  ownerReferences: [{apiVersion: kataconfiguration.openshift.io/v1, kind: KataConfig, name: example-kataconfig, uid: UID, controller: true, blockOwnerDeletion: true}]
handler: kata
overhead:
  podFixed: {cpu: 250m, memory: 350Mi}
scheduling:
  nodeSelector: {node-role.kubernetes.io/kata-oc: ""}
---
apiVersion: security.openshift.io/v1
kind: SecurityContextConstraints
metadata:
  name: sandboxed-containers-operator-scc
  ownerReferences: [{apiVersion: kataconfiguration.openshift.io/v1, kind: KataConfig, name: example-kataconfig, uid: UID, controller: true, blockOwnerDeletion: true}]
allowHostDirVolumePlugin: true
allowHostIPC: false
allowHostNetwork: false
allowHostPID: false
allowHostPorts: false
allowPrivilegedContainer: false
allowedCapabilities: [DAC_READ_OVERRIDE]
defaultAddCapabilities: null
priority: null
readOnlyRootFilesystem: false
requiredDropCapabilities: [MKNOD, FSETID, KILL, FOWNER]
runAsUser: {type: MustRunAsNonRoot}
seLinuxContext: {type: RunAsAny}
users: ["system:serviceaccount:openshift-sandboxed-containers-operator:monitor"]
volumes: ["*"]
---
apiVersion: apps/v1
kind: DaemonSet
metadata:
  name: openshift-sandboxed-containers-monitor
  namespace: openshift-sandboxed-containers-operator
  ownerReferences: [{apiVersion: kataconfiguration.openshift.io/v1, kind: KataConfig, name: example-kataconfig, uid: UID, controller: true, blockOwnerDeletion: true}]
spec:
  selector:
    matchLabels: {name: openshift-sandboxed-containers-monitor}
  template:
    metadata:
      labels: {name: openshift-sandboxed-containers-monitor}
    spec:
      serviceAccountName: monitor
      nodeSelector: {node-role.kubernetes.io/kata-oc: ""}
      containers: [{name: kata-monitor, image: "registry.example.com/osc-monitor:1"}]
