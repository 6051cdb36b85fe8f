package apply

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"

	"golang.org/x/sync/errgroup"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"shoal.dev/services/provider-installer/internal/problem"
	"shoal.dev/services/provider-installer/render"
	"shoal.dev/shared/api/providers"
)

const (
	// appliedAnnotation holds the hash of the object as it was rendered.
	appliedAnnotation = "shoal.dev/applied"
	// bridgedSuffix ends that hash while an upgrade has the object suit both versions.
	bridgedSuffix = "-bridged"
	parallelism   = 8
)

// ErrHollow asks for the set to be rendered again, as a CRD must be applied.
var ErrHollow = errors.New("the schemas are no longer in memory")

// NotServedError says that the release needs an API which the cluster lacks.
type NotServedError struct{ Kind schema.GroupVersionKind }

func (e NotServedError) Error() string {
	return fmt.Sprintf("the cluster doesn't serve %s in %s", e.Kind.Kind, e.Kind.GroupVersion())
}

// Mode says what there is to protect.
type Mode int

const (
	// Install is for a provider that doesn't run yet.
	Install Mode = iota
	// Maintain is for one that does.
	Maintain
	// Bridge is the first half of an upgrade, which both the old and the new controller can work with.
	Bridge
)

// Plan is the writes that would make the cluster as a set says.
type Plan struct {
	set     *Set
	mode    Mode
	changes []*change
	// postponed are left for the second half of an upgrade, but checked before the first.
	postponed []*change
}

type change struct {
	object *object
	// kind is nil for one that the release defines, until the cluster serves it.
	kind    *kind
	content *unstructured.Unstructured
	// outdated lists stored versions of a CRD that must be migrated first.
	outdated *migration
}

// Empty says that there is nothing to write.
func (p *Plan) Empty() bool { return len(p.changes) == 0 }

// Plan checks all that can be checked, and writes nothing. The inventory lists what the provider has applied before.
func (a *Applier) Plan(ctx context.Context, set *Set, mode Mode, inventory []providers.Component) (*Plan, error) {
	plan := &Plan{set: set, mode: mode}
	kinds := map[schema.GroupVersionKind]*kind{}
	for _, object := range set.objects {
		name := object.GroupVersionKind()
		if _, asked := kinds[name]; !asked {
			found, err := a.kindOf(ctx, name)
			if err != nil {
				return nil, err
			} else if found == nil && object.wave != ownResources {
				return nil, NotServedError{name}
			}
			kinds[name] = found
		}
	}
	changes := make([]*change, len(set.objects))
	err := each(set.objects, func(i int, object *object) (err error) {
		if changes[i], err = a.planOne(ctx, plan, kinds[object.GroupVersionKind()], object, inventory); err != nil {
			return fmt.Errorf("%s: %w", object.component(), err)
		}
		return nil
	})
	for _, change := range changes {
		switch {
		case change == nil:
		case mode == Bridge && change.object.wave == entrances: // The old controller could not answer it.
			plan.postponed = append(plan.postponed, change)
		default:
			plan.changes = append(plan.changes, change)
		}
	}
	if err != nil {
		return nil, err
	}
	return plan, nil
}

// planOne returns nil for an object that needs no write.
func (a *Applier) planOne(ctx context.Context, plan *Plan, kind *kind, object *object, inventory []providers.Component) (_ *change, err error) {
	if object.live = nil; kind != nil {
		object.place(kind, plan.set.namespace)
		if object.live, err = kind.find(ctx, object.component()); err != nil {
			return nil, err
		}
	}
	live := object.live
	if live != nil && !plan.set.mayTake(live, lists(inventory, object.component())) {
		return nil, problem.Stalled(providers.ReasonNameTaken, "it exists and is not this provider's: delete it, hand it over with the label %s=%s, or leave it out by patching in the annotation %s",
			providers.ProviderLabel, plan.set.label, providers.SkipAnnotation).Unwatched()
	}
	if plan.mode == Bridge && object.wave == ownResources && (live != nil || kind == nil) {
		return nil, nil // The old controller would not understand it.
	}
	if live != nil {
		applied := live.Annotations[appliedAnnotation]
		current := applied == object.hash || plan.mode == Bridge && applied == object.hash+bridgedSuffix
		if current && a.service.StillOwned(live, object.Object) {
			return nil, nil
		}
	}
	if object.hollow {
		return nil, ErrHollow
	}
	next := &change{object: object, kind: kind, content: object.copy()}
	annotate(next.content, appliedAnnotation, object.hash)
	return next, next.fit(ctx, plan)
}

// fit adapts the content to the object that it replaces.
func (c *change) fit(ctx context.Context, plan *Plan) (err error) {
	kind := render.KindOf(c.content)
	isRole := kind.Group == render.RBACGroup && c.content.Object["rules"] != nil
	var whole *unstructured.Unstructured
	if c.object.live != nil && (render.IsWorkload(kind) || kind == render.DefinitionKind || isRole && plan.mode == Bridge) {
		if whole, err = c.kind.whole.Fetch(ctx, c.content.GetNamespace(), c.content.GetName()); err != nil {
			return err
		}
	}
	bridged := false
	switch {
	case render.IsWorkload(kind):
		return plan.set.spareRestart(c.content, whole)
	case whole == nil:
	case isRole:
		bridged = keepRules(c.content, whole)
	default:
		if c.outdated, err = checkStoredVersions(c.content, whole); err != nil {
			return err
		}
		bridged = plan.mode == Bridge && keepStorageVersion(c.content, whole)
	}
	if bridged {
		annotate(c.content, appliedAnnotation, c.object.hash+bridgedSuffix)
	}
	return nil
}

// mayTake accepts what we, the Cluster API operator or clusterctl made for this provider, even if it has lost its marks.
func (s *Set) mayTake(live *header, inInventory bool) bool {
	// An aggregated role that is deleted while Kubernetes updates its rules comes back with nothing else.
	husk := len(live.ManagedFields) == 1 && live.ManagedFields[0].Manager == "clusterrole-aggregation-controller"
	return husk || ownerOf(live) == s.owner || live.Labels[providers.ProviderLabel] == s.label || inInventory && ownerOf(live) == ""
}

// place corrects what rendering has guessed about the kind's scope.
func (o *object) place(kind *kind, namespace string) {
	if !kind.namespaced {
		o.SetNamespace("")
	} else if o.GetNamespace() == "" {
		o.SetNamespace(namespace)
	}
}

// copy shares a CRD's schemas, which nothing changes.
func (o *object) copy() *unstructured.Unstructured {
	if o.wave != definitions {
		return o.DeepCopy()
	}
	content := maps.Clone(o.Object)
	content["metadata"] = runtime.DeepCopyJSONValue(content["metadata"])
	return &unstructured.Unstructured{Object: content}
}

// each works on all items, several at once. Of their errors it returns the first in the list, so that status doesn't flap.
func each[T any](items []T, work func(int, T) error) error {
	var group errgroup.Group
	group.SetLimit(parallelism)
	failures := make([]error, len(items))
	for i, item := range items {
		group.Go(func() error {
			failures[i] = work(i, item)
			return failures[i]
		})
	}
	if group.Wait() != nil {
		return cmp.Or(failures...)
	}
	return nil
}
