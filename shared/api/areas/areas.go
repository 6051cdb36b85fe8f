// Package areas is the one table in which a service declares itself. From it follow the ClusterOperators,
// the series of the metrics service, kubectl shoal status and, through make generate, the rights of
// cluster-status and metrics, the dashboards and the GitOps health checks.
package areas

import (
	"k8s.io/apimachinery/pkg/runtime/schema"

	"shoal.dev/shared/api/providers"
)

const shoal, v1alpha1 = "shoal.dev", "v1alpha1"

// All lists the areas, and their services, in the order in which they are shown.
var All = []Area{{
	Name:  "sandboxed-containers",
	Title: "Sandboxed containers",
	Services: []Service{
		{Name: "runtime-rollout", Kinds: []Kind{{Group: shoal, Version: v1alpha1, Kind: "RuntimeRollout", Resource: "runtimerollouts"}}},
		{Name: "cc-runtime", Kinds: []Kind{{Group: "confidentialcontainers.org", Version: "v1beta1", Kind: "CcRuntime", Resource: "ccruntimes"}}},
		{Name: "kata-config", Kinds: []Kind{{Group: "kataconfiguration.openshift.io", Version: "v1", Kind: "KataConfig", Resource: "kataconfigs"}}},
		{Name: "feature-gates", Kinds: []Kind{{Group: shoal, Version: v1alpha1, Kind: "FeatureSet", Resource: "featuresets"}}},
	},
}, {
	Name:     "cluster-api-providers",
	Title:    "Cluster API providers",
	Services: []Service{{Name: "provider-installer", Kinds: providerKinds()}},
}, {
	Name:     "observability",
	Title:    "Observability",
	Internal: true,
	Services: []Service{{Name: "cluster-status"}, {Name: "metrics"}},
}}

func providerKinds() (kinds []Kind) {
	api := providers.GroupVersion
	for _, kind := range providers.Types {
		kinds = append(kinds, Kind{Group: api.Group, Version: api.Version, Kind: kind.Kind, Resource: kind.Resource, Namespaced: true})
	}
	return kinds
}

// Area is what a user thinks of as one product.
type Area struct {
	// Name is also that of the area's ClusterOperator.
	Name  string
	Title string
	// Platform says that OpenShift has a ClusterOperator of the same name.
	Platform bool
	// Internal says that the area only reports on others, and has no ClusterOperator or dashboard.
	Internal bool
	Services []Service
}

// Service is a controller. Its chart, Deployment and Lease have its name.
type Service struct {
	Name string
	// Kinds are those whose status it writes.
	Kinds []Kind
}

// Kind is a custom resource whose status has observedGeneration, and the conditions Ready, Reconciling and Stalled.
type Kind struct {
	Group, Version, Kind string
	// Resource is the plural name.
	Resource   string
	Namespaced bool
}

// GroupVersionKind identifies the kind to a client.
func (k Kind) GroupVersionKind() schema.GroupVersionKind {
	return schema.GroupVersionKind{Group: k.Group, Version: k.Version, Kind: k.Kind}
}

// Definition is the name of the kind's CustomResourceDefinition.
func (k Kind) Definition() string { return k.Resource + "." + k.Group }

// Kinds lists the kinds of the area's services.
func (a Area) Kinds() []Kind {
	var kinds []Kind
	for _, service := range a.Services {
		kinds = append(kinds, service.Kinds...)
	}
	return kinds
}

// Kinds lists the kinds of all areas.
func Kinds() []Kind {
	var kinds []Kind
	for _, area := range All {
		kinds = append(kinds, area.Kinds()...)
	}
	return kinds
}
