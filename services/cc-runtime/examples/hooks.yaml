# A CcRuntime as the Confidential Containers operator took it, with hooks and the script payload, and with Shoal's pacing.
apiVersion: confidentialcontainers.org/v1beta1
kind: CcRuntime
metadata:
  name: coco
spec:
  runtimeName: kata
  ccNodeSelector:
    matchLabels:
      node.kubernetes.io/worker: ""
  strategy:
    maxUnavailable: 25%
  config:
    installType: bundle
    payloadImage: quay.io/kata-containers/kata-deploy:3.23.0
    imagePullPolicy: IfNotPresent
    installCmd: [/opt/kata-artifacts/scripts/kata-deploy.sh, install]
    uninstallCmd: [/opt/kata-artifacts/scripts/kata-deploy.sh, cleanup]
    cleanupCmd: [/opt/kata-artifacts/scripts/kata-deploy.sh, reset]
    installDoneLabel:
      katacontainers.io/kata-runtime: "true"
    uninstallDoneLabel:
      katacontainers.io/kata-runtime: cleanup
    defaultRuntimeClassName: kata-qemu
    runtimeClasses:
      - {name: kata-qemu, snapshotter: "", pulltype: ""}
      - {name: kata-qemu-coco-dev, snapshotter: nydus, pulltype: guest-pull}
    installerVolumes:
      - {name: host, hostPath: {path: /}}
      - {name: containerd, hostPath: {path: /etc/containerd/}}
      - {name: crio, hostPath: {path: /etc/crio/}}
      - {name: bin, hostPath: {path: /usr/local/bin/}}
    installerVolumeMounts:
      - {name: host, mountPath: /host/}
      - {name: containerd, mountPath: /etc/containerd/}
      - {name: crio, mountPath: /etc/crio/}
      - {name: bin, mountPath: /usr/local/bin/}
    preInstall: &hook
      image: quay.io/confidential-containers/reqs-payload:6fa876bea238c4ba08af0f9b1a696f28c834e84f
      volumes:
        - {name: artifacts, hostPath: {path: /opt/confidential-containers/, type: DirectoryOrCreate}}
        - {name: units, hostPath: {path: /etc/systemd/system/}}
        - {name: containerd, hostPath: {path: /etc/containerd/}}
        - {name: bin, hostPath: {path: /usr/local/bin/}}
        - {name: nydus, hostPath: {path: /var/lib/containerd-nydus/}}
      volumeMounts:
        - {name: artifacts, mountPath: /opt/confidential-containers/}
        - {name: units, mountPath: /etc/systemd/system/}
        - {name: containerd, mountPath: /etc/containerd/}
        - {name: bin, mountPath: /usr/local/bin/}
        - {name: nydus, mountPath: /var/lib/containerd-nydus/}
    postUninstall: *hook
