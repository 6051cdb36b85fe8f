# Stands in for the original's CRD where SHOAL_UPSTREAM is not set.
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: ccruntimes.confidentialcontainers.org
spec:
  group: confidentialcontainers.org
  scope: Cluster
  names: {kind: CcRuntime, plural: ccruntimes}
  versions:
    - name: v1beta1
      served: true
      storage: true
      subresources: {status: {}}
      schema:
        openAPIV3Schema: {type: object, x-kubernetes-preserve-unknown-fields: true}
