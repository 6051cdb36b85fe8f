# Upstream Confidential Containers on OpenShift's bare-metal workers, with CRI-O.
# Red Hat's own build of Kata is installed by a KataConfig instead.
apiVersion: confidentialcontainers.org/v1beta1
kind: CcRuntime
metadata:
  name: coco
spec:
  runtimeName: kata
  ccNodeSelector:
    matchLabels:
      node-role.kubernetes.io/worker: ""
  strategy:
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
      - {name: kata-qemu-coco-dev, snapshotter: "", pulltype: guest-pull}
