// Package v1alpha1 holds Shoal's own kinds, and the names that its services share.
//
// +kubebuilder:object:generate=true
// +groupName=shoal.dev
package v1alpha1

import (
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
)

// GroupVersion is the API group of Shoal's own kinds.
var GroupVersion = schema.GroupVersion{Group: "shoal.dev", Version: "v1alpha1"}

// AddToScheme registers every kind of this package.
func AddToScheme(scheme *runtime.Scheme) error {
	scheme.AddKnownTypes(GroupVersion,
		&RuntimeRollout{}, &RuntimeRolloutList{},
		&FeatureSet{}, &FeatureSetList{},
	)
	metav1.AddToGroupVersion(scheme, GroupVersion)
	return nil
}
