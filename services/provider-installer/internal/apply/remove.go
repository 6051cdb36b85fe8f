package apply

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"slices"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"shoal.dev/services/provider-installer/internal/problem"
	"shoal.dev/services/provider-installer/render"
	"shoal.dev/shared/api/providers"
	"shoal.dev/shared/kit"
)

// Found is an object in the cluster that belongs to a provider. It is never a CRD, as those are never deleted.
type Found struct {
	providers.Component
	kind *kind
	live *header
}

type findings []Found

func (f *findings) add(name schema.GroupVersionKind, kind *kind, live *header) {
	if name != DefinitionKind && !slices.ContainsFunc(*f, func(found Found) bool { return found.live.UID == live.UID }) {
		*f = append(*f, Found{providers.Component{APIVersion: name.GroupVersion().String(), Kind: name.Kind, Namespace: live.Namespace, Name: live.Name}, kind, live})
	}
}

// marked finds the objects with an owner's mark, in the caches and in its inventory, other than the wanted ones.
func (a *Applier) marked(ctx context.Context, owner string, inventory, wanted []providers.Component) (found findings, _ error) {
	for _, component := range inventory {
		if lists(wanted, component) {
			continue
		}
		kind, err := a.kindOf(ctx, kindNameOf(component))
		var live *header
		if kind != nil {
			live, err = kind.find(ctx, component)
		}
		if err != nil {
			return nil, fmt.Errorf("read %s: %w", component, err)
		} else if ownerOf(live) == owner {
			found.add(kindNameOf(component), kind, live)
		}
	}
	// A restore from backup loses the inventory. A copy of a component has its marks too, but no field that we applied.
	for name, kind := range a.knownKinds() {
		for _, live := range kind.ours.List() {
			if ownerOf(live) == owner && len(live.ManagedFields) > 0 && metav1.GetControllerOf(live) == nil {
				found.add(name, kind, live)
			}
		}
	}
	return slices.DeleteFunc(found, func(f Found) bool { return lists(wanted, f.Component) }), nil
}

// Obsolete finds what the provider has applied and the set no longer has.
func (a *Applier) Obsolete(ctx context.Context, set *Set, inventory []providers.Component) ([]Found, error) {
	return a.marked(ctx, set.owner, inventory, set.Components())
}

// Everything finds all that the provider has applied. For one that is installed,
// that includes what the Cluster API operator made for it and we have not taken over.
func (a *Applier) Everything(ctx context.Context, provider providers.Provider, installed bool) ([]Found, error) {
	_, status := provider.Parts()
	found, err := a.marked(ctx, Owner(provider), status.Inventory, nil)
	if err != nil || !installed || len(status.Inventory) > 0 {
		return found, err
	}
	certManager := schema.GroupVersion{Group: render.CertManagerGroup, Version: "v1"}
	for _, name := range []schema.GroupVersionKind{certManager.WithKind("Issuer"), certManager.WithKind("Certificate"), EntryKind} {
		if _, err := a.kindOf(ctx, name); err != nil {
			return nil, err
		}
	}
	for name, kind := range a.knownKinds() {
		filter := kit.Filter{Labels: render.Labels(provider).AsSelector()}
		if kind.namespaced {
			filter.Namespace = provider.GetNamespace()
		}
		labelled, err := kind.headers.FetchAll(ctx, filter)
		if err != nil && !apierrors.IsNotFound(err) {
			return nil, fmt.Errorf("list the objects of kind %s: %w", name.Kind, err)
		}
		for _, live := range labelled {
			if owner := ownerOf(live); (owner == "" || owner == Owner(provider)) && metav1.GetControllerOf(live) == nil {
				found.add(name, kind, live)
			}
		}
	}
	return found, nil
}

// Remove deletes objects in the reverse of the order in which they were applied.
// If patient, it keeps the controller for as long as a finalizer holds an object that may need it.
func (a *Applier) Remove(ctx context.Context, found []Found, patient bool) error {
	for wave := entrances; wave >= foundations; wave-- {
		doomed := slices.DeleteFunc(slices.Clone(found), func(f Found) bool { return f.wave() != wave })
		slices.SortFunc(doomed, func(a, b Found) int { return cmp.Compare(a.String(), b.String()) })
		if err := each(doomed, func(_ int, f Found) error {
			if err := f.kind.headers.Delete(ctx, f.live); err != nil {
				return fmt.Errorf("delete %s: %w", f, err)
			}
			return nil
		}); err != nil {
			return err
		}
		for _, f := range doomed {
			if patient && wave == ownResources && len(f.live.Finalizers) > 0 {
				return problem.Waiting(providers.ReasonInUse, "%s is held by its finalizers %v", f, f.live.Finalizers).Unwatched()
			}
		}
	}
	return nil
}

func (f Found) wave() wave {
	kind := kindNameOf(f.Component)
	switch {
	case builtIn[kind.GroupVersion()] == nil && kind.Group != render.CertManagerGroup:
		return max(waveOf(kind.GroupKind(), nil), ownResources)
	case slices.ContainsFunc(f.live.ManagedFields, setsAggregationRule):
		// It goes before the roles that it gathers. Kubernetes answers their deletion with an apply, which would bring it back.
		return definitions
	}
	return waveOf(kind.GroupKind(), nil)
}

func setsAggregationRule(entry metav1.ManagedFieldsEntry) bool {
	fields, err := json.Marshal(entry.FieldsV1)
	return err == nil && bytes.Contains(fields, []byte(`"f:aggregationRule"`))
}

// Orphan keeps the garbage collector from objects that still have the Cluster API operator's owner reference.
func (a *Applier) Orphan(ctx context.Context, found []Found, provider providers.Provider) error {
	return each(found, func(_ int, f Found) error {
		others := slices.DeleteFunc(slices.Clone(f.live.OwnerReferences), func(owner metav1.OwnerReference) bool { return owner.UID == provider.GetUID() })
		if len(others) == len(f.live.OwnerReferences) {
			return nil
		}
		_, err := f.kind.headers.Patch(ctx, f.Namespace, f.Name, map[string]any{"metadata": map[string]any{"ownerReferences": others}})
		return err
	})
}
