package survey

import (
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"shoal.dev/shared/kit"
)

// WatchClusterVersion returns a cache that is Served on OpenShift, where the cluster-version operator reads all ClusterOperators.
func WatchClusterVersion(service *kit.Service) *kit.Cache[struct{}] {
	client := kit.NewClientFor[*metav1.PartialObjectMetadata](service.API,
		schema.GroupVersionKind{Group: "config.openshift.io", Version: "v1", Kind: "ClusterVersion"}, "clusterversions")
	return kit.WatchAs(service, client, kit.Filter{Optional: true}, func(*metav1.PartialObjectMetadata) (struct{}, bool) { return struct{}{}, false })
}
