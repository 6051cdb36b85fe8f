# Cluster API with the kubeadm providers and the Docker provider, from their GitHub releases. They need cert-manager.
apiVersion: v1
kind: Namespace
metadata: {name: capi-system}
---
apiVersion: operator.cluster.x-k8s.io/v1alpha2
kind: CoreProvider
metadata: {name: cluster-api, namespace: capi-system}
spec:
  version: v1.12.0
  manager:
    featureGates: {ClusterTopology: true}
---
apiVersion: operator.cluster.x-k8s.io/v1alpha2
kind: BootstrapProvider
metadata: {name: kubeadm, namespace: capi-system}
spec: {version: v1.12.0}
---
apiVersion: operator.cluster.x-k8s.io/v1alpha2
kind: ControlPlaneProvider
metadata: {name: kubeadm, namespace: capi-system}
spec: {version: v1.12.0}
---
apiVersion: operator.cluster.x-k8s.io/v1alpha2
kind: InfrastructureProvider
metadata: {name: docker, namespace: capi-system}
spec: {version: v1.12.0}
