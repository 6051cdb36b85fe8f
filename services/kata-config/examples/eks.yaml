# EKS: a managed node group named kata, of instances that have /dev/kvm, such as the .metal types.
apiVersion: kataconfiguration.openshift.io/v1
kind: KataConfig
metadata:
  name: cluster
  annotations:
    shoal.dev/payload-image: quay.io/kata-containers/kata-deploy:4.1.0
spec:
  kataConfigPoolSelector:
    matchLabels:
      eks.amazonaws.com/nodegroup: kata
  # Start the group's nodes with this taint, and no pod lands on one before Kata does.
  startupTaints: [example.com/kata-pending]
  strategy:
    maxUnavailable: 10%
    verification:
      image: public.ecr.aws/docker/library/busybox:1.37.0
      command: ["true"]
