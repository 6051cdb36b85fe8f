# Confidential Containers on rke2. With no volume at /etc/containerd, Shoal finds each node's own folder.
# There are no hooks: theirs don't know rke2, and this release sets up nydus itself.
apiVersion: confidentialcontainers.org/v1beta1
kind: CcRuntime
metadata:
  name: coco
spec:
  runtimeName: kata
  ccNodeSelector:
    matchLabels:
      node.kubernetes.io/instance-type: rke2
  strategy:
    # Installing restarts rke2 itself.
    maxUnavailable: 1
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
