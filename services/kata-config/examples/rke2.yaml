# rke2: each node's containerd folder is detected. The restart of a server's runtime would interrupt
# the API, so this leaves servers out.
apiVersion: kataconfiguration.openshift.io/v1
kind: KataConfig
metadata:
  name: cluster
  annotations:
    shoal.dev/payload-image: quay.io/kata-containers/kata-deploy:4.1.0
spec:
  kataConfigPoolSelector:
    matchExpressions:
      - {key: node-role.kubernetes.io/control-plane, operator: DoesNotExist}
  strategy:
    maxUnavailable: 1
    drain:
      pods: Sandboxed
