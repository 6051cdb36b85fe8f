# Confidential Containers on an EKS node group of bare-metal instances, with containerd.
# kata-qemu-coco-dev runs the confidential stack without a TEE, for development. Add kata-qemu-snp or -tdx where nodes have one.
apiVersion: confidentialcontainers.org/v1beta1
kind: CcRuntime
metadata:
  name: coco
spec:
  runtimeName: kata
  ccNodeSelector:
    matchLabels:
      eks.amazonaws.com/nodegroup: coco
  # Give the node group this taint, and no pod lands on a new node before it is verified.
  startupTaints: [shoal.dev/not-ready]
  config:
    installType: bundle
    payloadImage: quay.io/kata-containers/kata-deploy:4.1.0
    imagePullPolicy: IfNotPresent
    installCmd: [/usr/bin/kata-deploy, install]
    uninstallCmd: [/usr/bin/kata-deploy, cleanup]
    installDoneLabel:
      katacontainers.io/kata-runtime: "true"
    runtimeClasses:
      - {name: kata-qemu-coco-dev, snapshotter: nydus, pulltype: guest-pull}
