# gVisor on every worker. Pods use it with `runtimeClassName: gvisor`.
apiVersion: shoal.dev/v1alpha1
kind: RuntimeRollout
metadata:
  name: gvisor
spec:
  payload:
    image: ghcr.io/shoal-dev/gvisor:0.1.0
  handlers:
    - name: runsc
      shim: containerd-shim-runsc-v1
      binary: runsc
  runtimeClasses:
    - name: gvisor
      handler: runsc
