package apply

import (
	"slices"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"shoal.dev/services/provider-installer/inputs"
	"shoal.dev/services/provider-installer/render"
	"shoal.dev/shared/api/providers"
	"shoal.dev/shared/api/v1alpha1"
	"shoal.dev/shared/kit"
)

// Set is all the objects of one provider, as they should be.
type Set struct {
	owner, label string
	namespace    string
	objects      []*object
	// configuration is a hash of what the pods read when they start.
	configuration string
	ownGates      map[string]string
}

type object struct {
	*unstructured.Unstructured
	hash string
	wave wave
	// hollow marks a CRD whose schemas have been dropped. It can still be checked for drift, but not applied.
	hollow bool
	// live is the object as it was last seen or written.
	live *header
}

// wave orders the objects. Those of one wave are applied at once.
type wave int

const (
	foundations wave = iota
	definitions
	workloads
	// ownResources are of kinds that the release itself defines.
	ownResources
	// entrances lead others to the provider: its webhooks, and its entry in clusterctl's inventory.
	entrances
)

func waveOf(kind schema.GroupKind, defined []schema.GroupKind) wave {
	switch {
	case kind == render.DefinitionKind:
		return definitions
	case render.IsWorkload(kind) || kind.Group == "batch" || kind == schema.GroupKind{Kind: "Pod"}:
		return workloads
	case kind.Group == render.AdmissionGroup || kind.Kind == "APIService" || kind == EntryKind.GroupKind():
		return entrances
	case slices.Contains(defined, kind):
		return ownResources
	}
	return foundations
}

// NewSet marks the rendered objects as the provider's, and adds its entry for clusterctl's inventory.
func NewSet(provider providers.Provider, version string, rendered *render.Output, configuration map[string]string) *Set {
	set := &Set{
		owner: Owner(provider), label: provider.Type().ManifestLabel(provider.GetName()), namespace: provider.GetNamespace(), ownGates: rendered.OwnGates,
	}
	read, defined := []any{configuration}, []schema.GroupKind{}
	for _, content := range rendered.Objects {
		switch render.KindOf(content) {
		case render.SecretKind, render.ConfigMapKind:
			read = append(read, content.Object["data"], content.Object["binaryData"])
		case render.DefinitionKind:
			defined = append(defined, schema.GroupKind{Group: text(content, "spec", "group"), Kind: text(content, "spec", "names", "kind")})
		}
	}
	set.configuration = kit.Hash(read)

	for _, content := range append(rendered.Objects, entry(provider, version)) {
		content.SetLabels(labels.Merge(labels.Merge(content.GetLabels(), render.Labels(provider)), labels.Set{v1alpha1.ManagedByLabel: inputs.ServiceName}))
		annotate(content, providers.OwnerAnnotation, set.owner)
		next := &object{Unstructured: content, hash: kit.Hash(content.Object), wave: waveOf(render.KindOf(content), defined)}
		if render.IsWorkload(render.KindOf(content)) {
			next.hash += "-" + set.configuration
		}
		set.objects = append(set.objects, next)
	}
	return set
}

// Components lists the objects for the inventory in status. It is exact once [Applier.Plan] has succeeded.
func (s *Set) Components() []providers.Component {
	components := make([]providers.Component, len(s.objects))
	for i, object := range s.objects {
		components[i] = object.component()
	}
	return components
}

// Hollow drops the CRDs' schemas, which are nearly all of a release's size, and says whether there were any.
func (s *Set) Hollow() (dropped bool) {
	for _, object := range s.objects {
		if object.wave == definitions && !object.hollow {
			for _, version := range render.Maps(object.Object, "spec", "versions") {
				delete(version, "schema")
				delete(version, "additionalPrinterColumns")
			}
			object.hollow, dropped = true, true
		}
	}
	return dropped
}

// Union returns the components of a, and those of b that a lacks.
func Union(a, b []providers.Component) []providers.Component {
	return append(slices.Clone(a), slices.DeleteFunc(slices.Clone(b), func(component providers.Component) bool { return lists(a, component) })...)
}

func lists(components []providers.Component, wanted providers.Component) bool {
	return slices.ContainsFunc(components, func(listed providers.Component) bool {
		return listed.Name == wanted.Name && identity(listed) == identity(wanted)
	})
}

func (o *object) component() providers.Component {
	return providers.Component{APIVersion: o.GetAPIVersion(), Kind: o.GetKind(), Namespace: o.GetNamespace(), Name: o.GetName()}
}

func annotate(content *unstructured.Unstructured, key, value string) {
	content.SetAnnotations(labels.Merge(content.GetAnnotations(), labels.Set{key: value}))
}

func text(content *unstructured.Unstructured, path ...string) string {
	value, _, _ := unstructured.NestedString(content.Object, path...)
	return value
}
