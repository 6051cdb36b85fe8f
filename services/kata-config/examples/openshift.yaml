# OpenShift: Kata is an extension of the node image, so the cluster's release pins its version.
# The machine-config operator drains and reboots each selected worker, two at a time.
apiVersion: kataconfiguration.openshift.io/v1
kind: KataConfig
metadata:
  name: cluster
spec:
  kataConfigPoolSelector:
    matchLabels:
      example.com/kata: "true"
  strategy:
    maxUnavailable: 2
