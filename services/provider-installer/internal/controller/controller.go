// Package controller syncs the seven provider kinds, through one implementation.
package controller

import (
	"context"
	"reflect"
	"strings"
	"sync"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"shoal.dev/services/provider-installer/inputs"
	"shoal.dev/services/provider-installer/internal/apply"
	"shoal.dev/services/provider-installer/internal/rules"
	"shoal.dev/services/provider-installer/source"
	"shoal.dev/shared/api/providers"
	"shoal.dev/shared/kit"
)

const workersPerKind = 4

type installer struct {
	service     *kit.Service
	applier     *apply.Applier
	original    *kit.Original
	settings    *kit.Store[*corev1.ConfigMap]
	entries     *kit.Cache[rules.Entry]
	definitions *kit.Client[*metav1.PartialObjectMetadata]
	live        inputs.Live
	network     source.Network
	kinds       map[providers.Type]providerKind
	memories    sync.Map // owner mark to *memory
}

// providerKind hides the Go type of one of the seven kinds.
type providerKind interface {
	all() []providers.Provider
	Wake(kit.Key)
	WakeAll()
	setFinalizer(ctx context.Context, provider providers.Provider, present bool) error
	// The writes update the sync's copy of the object.
	writeStatus(ctx context.Context, provider providers.Provider) error
	writeVersion(ctx context.Context, provider providers.Provider, version string) error
}

// SetUp declares the service's watches and loops.
func SetUp(service *kit.Service) (err error) {
	kit.Register(providers.AddToScheme)
	in := &installer{
		service:     service,
		original:    kit.WatchOriginal(service, "the Cluster API operator", "", "controller-leader-election-capi-operator"),
		settings:    kit.Watch[*corev1.ConfigMap](service, "configmaps", kit.Filter{Namespace: service.Namespace, Name: inputs.ServiceName}),
		definitions: kit.NewClientFor[*metav1.PartialObjectMetadata](service.API, apply.DefinitionKind, "customresourcedefinitions"),
		live:        inputs.NewLive(service.API),
		kinds:       map[providers.Type]providerKind{},
	}
	if in.applier, err = apply.New(service, in.wakeOwner); err != nil {
		return err
	}
	serve[*providers.CoreProvider](in)
	serve[*providers.BootstrapProvider](in)
	serve[*providers.ControlPlaneProvider](in)
	serve[*providers.InfrastructureProvider](in)
	serve[*providers.IPAMProvider](in)
	serve[*providers.RuntimeExtensionProvider](in)
	serve[*providers.AddonProvider](in)

	in.watchEntries()
	in.settings.Notify(in.wakeAll)
	in.original.Notify(in.wakeAll)
	in.applier.OnRunning(func(owner string) {
		if strings.HasSuffix(owner, "/"+providers.CoreName) {
			in.wakeAll()
		}
	})
	return nil
}

// watchEntries also keeps the CRD of clusterctl's inventory there.
func (in *installer) watchEntries() {
	client := kit.NewClientFor[*unstructured.Unstructured](in.service.API, apply.EntryKind, apply.EntryResource)
	in.entries = kit.WatchAs(in.service, client, kit.Filter{Optional: true}, func(entry *unstructured.Unstructured) (rules.Entry, bool) {
		return rules.EntryOf(entry), true
	})
	in.entries.Notify(in.wakeAll)
	loop := kit.NewLoop(in.service, "inventory", 1, func(ctx context.Context, _ kit.Key) kit.Outcome {
		if outcome, running := in.original.Running(); running {
			return outcome
		}
		if !in.entries.Served() {
			if err := in.applier.DefineEntries(ctx); err != nil {
				return kit.Failed(err)
			}
		}
		return kit.Done("Defined", "")
	})
	wake := func() { loop.Wake(kit.Key{Name: apply.EntryResource}) }
	in.entries.Notify(wake)
	in.original.Notify(wake)
}

func (in *installer) providers() (all []providers.Provider) {
	for _, kind := range providers.Types {
		all = append(all, in.kinds[kind].all()...)
	}
	return all
}

func (in *installer) wakeAll() {
	for _, kind := range in.kinds {
		kind.WakeAll()
	}
}

func (in *installer) wakeOwner(owner string) {
	if held, found := in.memories.Load(owner); found {
		held.(*memory).wake()
	}
}

type providerObject interface {
	providers.Provider
	comparable
}

type typedKind[T providerObject] struct {
	*kit.Controller[T]
	store *kit.Store[T]
}

func serve[T providerObject](in *installer) {
	var none T
	store := kit.Watch[T](in.service, none.Type().Resource, kit.Filter{})
	in.kinds[none.Type()] = typedKind[T]{kit.Reconcile(in.service, kit.Reconciler[T]{
		Objects: store, Workers: workersPerKind,
		Sync:   func(ctx context.Context, provider T) kit.Outcome { return in.sync(ctx, provider) },
		Record: func(provider T, outcome kit.Outcome) { record(provider, outcome) },
	}), store}
	store.OnChange(func(change kit.Change[T]) {
		if change.New == none {
			in.forget(change.Old)
		}
		if change.Old == none || change.New == none || !reflect.DeepEqual(seenByOthers(change.Old), seenByOthers(change.New)) {
			in.wakeAll()
		}
	})
}

// seenByOthers is what other providers' syncs read of this one.
func seenByOthers(provider providers.Provider) []any {
	spec, status := provider.Parts()
	return []any{provider.GetUID(), provider.GetDeletionTimestamp() != nil, spec.Version, status.InstalledVersion, status.Contract, len(status.Inventory)}
}

func (k typedKind[T]) all() (all []providers.Provider) {
	for _, provider := range k.store.List() {
		all = append(all, provider)
	}
	return all
}

func (k typedKind[T]) setFinalizer(ctx context.Context, provider providers.Provider, present bool) error {
	if present {
		return k.store.AddFinalizer(ctx, provider.(T), providers.Finalizer)
	}
	return k.store.RemoveFinalizer(ctx, provider.(T), providers.Finalizer)
}

func (k typedKind[T]) writeStatus(ctx context.Context, provider providers.Provider) error {
	stored, err := k.store.UpdateStatus(ctx, provider.(T))
	if err == nil {
		provider.SetResourceVersion(stored.GetResourceVersion())
	}
	return err
}

func (k typedKind[T]) writeVersion(ctx context.Context, provider providers.Provider, version string) error {
	stored, err := k.store.Patch(ctx, provider.GetNamespace(), provider.GetName(), map[string]any{
		"metadata": map[string]any{"resourceVersion": provider.GetResourceVersion()},
		"spec":     map[string]any{"version": version},
	})
	if err == nil {
		spec, _ := provider.Parts()
		spec.Version = version
		provider.SetResourceVersion(stored.GetResourceVersion())
		provider.SetGeneration(stored.GetGeneration())
	}
	return err
}
