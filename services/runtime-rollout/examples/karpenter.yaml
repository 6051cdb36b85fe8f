# gVisor on nodes that Karpenter starts on demand, also from zero.
apiVersion: shoal.dev/v1alpha1
kind: RuntimeRollout
metadata:
  name: gvisor
spec:
  nodeSelector:
    matchLabels:
      karpenter.sh/nodepool: sandboxes
  startupTaints: [shoal.dev/installing]
  payload:
    image: ghcr.io/shoal-dev/gvisor:0.1.0
  handlers:
    - name: runsc
      shim: containerd-shim-runsc-v1
      binary: runsc
  runtimeClasses:
    - name: gvisor
      handler: runsc
---
apiVersion: karpenter.sh/v1
kind: NodePool
metadata:
  name: sandboxes
spec:
  template:
    metadata:
      labels:
        # The label that the class selects. It tells Karpenter that this pool suits a pending gVisor pod.
        runtime.shoal.dev/runsc: "true"
    spec:
      # Keeps pods off a new node until Shoal has verified it.
      startupTaints:
        - key: shoal.dev/installing
          effect: NoSchedule
      requirements:
        - key: kubernetes.io/arch
          operator: In
          values: [amd64, arm64]
      # Your EC2NodeClass. Its image needs a writable containerd config: AL2023 has one, and Bottlerocket doesn't.
      nodeClassRef:
        group: karpenter.k8s.aws
        kind: EC2NodeClass
        name: default
