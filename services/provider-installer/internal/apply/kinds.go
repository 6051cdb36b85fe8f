// Package apply brings a rendered release into the cluster, keeps it there, and takes it out.
package apply

import (
	"context"
	"encoding/json"
	"fmt"
	"maps"
	"slices"
	"strings"
	"sync"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/client-go/kubernetes/scheme"
	"k8s.io/client-go/rest"

	"shoal.dev/services/provider-installer/inputs"
	"shoal.dev/services/provider-installer/render"
	"shoal.dev/shared/api/providers"
	"shoal.dev/shared/kit"
)

// header is an object without its content. Drift shows in its managedFields, so no content is ever cached.
type header = metav1.PartialObjectMetadata

// DefinitionKind is the kind of CustomResourceDefinitions.
var DefinitionKind = render.DefinitionKind.WithVersion("v1")

// builtIn lists the kinds of a usual release, which need no discovery and are watched from the start.
var builtIn = map[schema.GroupVersion][]metav1.APIResource{
	{Version: "v1"}:                               namespaced("ConfigMap", "Secret", "Service", "ServiceAccount"),
	{Group: "apps", Version: "v1"}:                namespaced("Deployment", "DaemonSet", "StatefulSet"),
	{Group: render.RBACGroup, Version: "v1"}:      append(namespaced("Role", "RoleBinding"), clusterWide("ClusterRole", "ClusterRoleBinding")...),
	{Group: render.AdmissionGroup, Version: "v1"}: clusterWide("MutatingWebhookConfiguration", "ValidatingWebhookConfiguration"),
	DefinitionKind.GroupVersion():                 clusterWide(DefinitionKind.Kind),
}

func clusterWide(kinds ...string) (resources []metav1.APIResource) {
	for _, kind := range kinds {
		resources = append(resources, metav1.APIResource{Kind: kind, Name: strings.ToLower(kind) + "s"})
	}
	return resources
}

func namespaced(kinds ...string) []metav1.APIResource {
	resources := clusterWide(kinds...)
	for i := range resources {
		resources[i].Namespaced = true
	}
	return resources
}

// Applier serves all providers. On a service that is never started, it reads everything from the API server.
type Applier struct {
	service   *kit.Service
	discovery rest.Interface
	workloads map[string]*kit.Cache[rollout]
	wake      func(owner string)

	mu    sync.Mutex
	kinds map[schema.GroupVersionKind]*kind
}

// kind is the way to the objects of one kind, and a watch on those that are ours.
type kind struct {
	headers    *kit.Client[*header]
	whole      *kit.Client[*unstructured.Unstructured]
	ours       *kit.Cache[*header]
	namespaced bool
}

// New calls wake with a provider's [Owner] mark when one of its objects changes.
func New(service *kit.Service, wake func(owner string)) (*Applier, error) {
	config := rest.CopyConfig(service.Config)
	config.NegotiatedSerializer = scheme.Codecs.WithoutConversion()
	discovery, err := rest.UnversionedRESTClientForConfigAndClient(config, service.HTTP)
	if err != nil {
		return nil, err
	}
	a := &Applier{service: service, discovery: discovery, wake: wake, kinds: map[schema.GroupVersionKind]*kind{}}
	for version, resources := range builtIn {
		for _, resource := range resources {
			a.add(version, resource)
		}
	}
	a.watchWorkloads()
	return a, nil
}

// Owner is the mark of a provider on its objects. It holds no UID, so it survives a restore from backup.
func Owner(provider providers.Provider) string {
	return provider.GetNamespace() + "/" + provider.Type().ManifestLabel(provider.GetName())
}

func ownerOf(object *header) string {
	if object == nil {
		return ""
	}
	return object.Annotations[providers.OwnerAnnotation]
}

func (a *Applier) add(version schema.GroupVersion, resource metav1.APIResource) *kind {
	a.mu.Lock()
	defer a.mu.Unlock()
	name := version.WithKind(resource.Kind)
	if known := a.kinds[name]; known != nil {
		return known
	}
	k := &kind{
		headers:    kit.NewClientFor[*header](a.service.API, name, resource.Name),
		whole:      kit.NewClientFor[*unstructured.Unstructured](a.service.API, name, resource.Name),
		namespaced: resource.Namespaced,
	}
	k.ours = kit.WatchAs(a.service, k.headers, kit.Filter{Labels: a.service.Mine(), Optional: builtIn[version] == nil}, a.trim)
	k.ours.OnChange(func(change kit.Change[*header]) {
		a.wake(ownerOf(change.Old))
		a.wake(ownerOf(change.New))
	})
	a.kinds[name] = k
	return k
}

// trim keeps what tells of drift, so that a change of status wakes nobody.
func (a *Applier) trim(object *header) (*header, bool) {
	object.ResourceVersion, object.TypeMeta = "", metav1.TypeMeta{}
	object.ManagedFields = slices.DeleteFunc(object.ManagedFields, func(entry metav1.ManagedFieldsEntry) bool { return entry.Manager != a.service.Name })
	maps.DeleteFunc(object.Annotations, func(key, _ string) bool { return !strings.HasPrefix(key, "shoal.dev/") })
	return object, ownerOf(object) != ""
}

// kindOf returns nil for a kind that the cluster doesn't serve.
func (a *Applier) kindOf(ctx context.Context, name schema.GroupVersionKind) (*kind, error) {
	a.mu.Lock()
	known := a.kinds[name]
	a.mu.Unlock()
	if known != nil && (known.ours.Served() || builtIn[name.GroupVersion()] != nil) {
		return known, nil
	}
	path := "/apis/" + name.Group
	if name.Group == "" {
		path = "/api"
	}
	var served metav1.APIResourceList
	body, err := a.discovery.Get().AbsPath(path, name.Version).DoRaw(ctx)
	if err == nil {
		err = json.Unmarshal(body, &served)
	}
	if err != nil && !apierrors.IsNotFound(err) {
		return nil, fmt.Errorf("discover %s: %w", name.GroupVersion(), err)
	}
	for _, resource := range served.APIResources {
		if resource.Kind == name.Kind && !strings.Contains(resource.Name, "/") {
			return a.add(name.GroupVersion(), resource), nil
		}
	}
	return nil, nil
}

func (a *Applier) knownKinds() map[schema.GroupVersionKind]*kind {
	a.mu.Lock()
	defer a.mu.Unlock()
	return maps.Clone(a.kinds)
}

// find returns nil for an object that doesn't exist.
func (k *kind) find(ctx context.Context, component providers.Component) (*header, error) {
	if cached, found := k.ours.Get(component.Namespace, component.Name); found {
		return cached, nil
	}
	return inputs.OrNil(k.headers.Fetch(ctx, component.Namespace, component.Name))
}

func kindNameOf(component providers.Component) schema.GroupVersionKind {
	return schema.FromAPIVersionAndKind(component.APIVersion, component.Kind)
}

// identity is the same in all versions of an API.
func identity(component providers.Component) providers.Component {
	component.APIVersion = kindNameOf(component).Group
	return component
}
