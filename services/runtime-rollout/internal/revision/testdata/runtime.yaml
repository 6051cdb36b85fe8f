# Every part of a runtime at once. Its id is pinned, so don't change this file.
payload: {image: example.com/payload:1, path: /bundle}
handlers:
  - name: runsc
    shim: containerd-shim-runsc-v1
    binary: runsc
    runtimeType: io.containerd.runsc.v1
    snapshotter: native
    options: {TypeUrl: io.containerd.runsc.v1.options}
    config: binary_name = "${BUNDLE}/runsc"
    podAnnotations: [dev.gvisor.*]
    privilegedWithoutHostDevices: true
host: {requireKVM: true, configPath: /etc/containerd/config.toml}
commands:
  install:
    - name: install
      image: example.com/hook:1
      usesAPI: true
      run: [{command: [/install], doneLabels: {example.com/done: "true"}}]
      env: [{name: DEBUG, value: "true"}]
      volumes: [{name: host, hostPath: {path: /}}]
      volumeMounts: [{name: host, mountPath: /host}]
  uninstall:
    - name: uninstall
      run: [{command: [/uninstall]}]
