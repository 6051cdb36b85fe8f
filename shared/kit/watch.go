package kit

import (
	"context"
	"slices"
	"sync"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/apis/meta/internalversion"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/util/wait"
	"k8s.io/apimachinery/pkg/watch"
	"k8s.io/client-go/tools/cache"
)

// Store is a cache of whole objects, with the client that writes them.
type Store[T Object] struct {
	*Client[T]
	*Cache[T]
}

// Watch caches the objects of a registered type, given its plural name.
func Watch[T Object](service *Service, resource string, filter Filter) *Store[T] {
	return WatchWith(service, NewClient[T](service.API, resource), filter)
}

// WatchWith is Watch for a client that exists already.
func WatchWith[T Object](service *Service, client *Client[T], filter Filter) *Store[T] {
	return &Store[T]{client, WatchAs(service, client, filter, func(object T) (T, bool) {
		// Other writers' entries are often half of an object, and Ensure reads only ours.
		object.SetManagedFields(slices.DeleteFunc(object.GetManagedFields(), func(entry metav1.ManagedFieldsEntry) bool {
			return !appliedBy(entry, service.Name)
		}))
		return object, true
	})}
}

// WatchAs caches only what view derives from each object, and nothing where it returns false.
// A change that leaves the view equal wakes nobody. A watch made during set-up starts with
// the service; one made later starts at once.
func WatchAs[T Object, V any](service *Service, client *Client[T], filter Filter, view func(T) (V, bool)) *Cache[V] {
	ctx, cancel := context.WithCancel(service.lifetime)
	f := &feed[T, V]{service: service, client: client, filter: filter, view: view}
	f.cache = &Cache[V]{firstSync: make(chan struct{}), stop: func() {
		cancel()
		client.caches.remove(f)
	}}
	client.caches.add(f)
	service.startWatch(func() { f.run(ctx) }, f.cache.firstSync)
	return f.cache
}

// feed fills a cache from a reflector and from its client's writes. It stands in for an
// informer, whose store can neither drop objects nor show a write before its event.
type feed[T Object, V any] struct {
	service *Service
	client  *Client[T]
	filter  Filter
	view    func(T) (V, bool)
	cache   *Cache[V]
}

func (f *feed[T, V]) run(ctx context.Context) {
	source := &cache.ListWatch{
		ListWithContextFunc: f.list,
		WatchFuncWithContext: func(ctx context.Context, options metav1.ListOptions) (watch.Interface, error) {
			return f.client.watch(ctx, f.filter, options)
		},
	}
	cache.NewReflectorWithOptions(cache.ToListWatcherWithWatchListSemantics(source, f), newObject[T](), f, cache.ReflectorOptions{
		Name: f.client.resource,
		// client-go's default leaves a cache up to a minute behind after an outage.
		Backoff: &wait.Backoff{Duration: 200 * time.Millisecond, Factor: 2, Jitter: 1, Steps: 6, Cap: 5 * time.Second},
	}).RunWithContext(ctx)
}

// IsWatchListSemanticsUnSupported has a sparse cache filled by list. A streamed listing holds an
// entry for every object until it ends, also for those that the view leaves out.
func (f *feed[T, V]) IsWatchListSemanticsUnSupported() bool { return f.filter.Sparse }

// list always pages, and reduces each page at once, so that memory follows the views and not the objects.
func (f *feed[T, V]) list(ctx context.Context, options metav1.ListOptions) (runtime.Object, error) {
	list := &internalversion.List{}
	fetch := func() (err error) {
		list.ListMeta, err = f.client.fetchPage(ctx, f.filter, options.Continue, func(object T) {
			if e := f.entryOf(object); !e.absent {
				list.Items = append(list.Items, e)
			}
		})
		return err
	}
	err := fetch()
	if f.filter.Optional && apierrors.IsNotFound(err) {
		f.cache.replace(nil, "", false)
		awaitAPI(ctx, f.service, f.client.resource+"."+f.client.kind.Group, func() bool {
			err = fetch()
			return !apierrors.IsNotFound(err)
		})
	}
	return list, err
}

func (f *feed[T, V]) entryOf(item any) *entry[V] {
	if e, reduced := item.(*entry[V]); reduced {
		return e
	}
	object := item.(T)
	e := &entry[V]{key: KeyOf(object), version: object.GetResourceVersion(), absent: true}
	if value, keep := f.view(object); keep {
		e.value, e.absent = value, false
	}
	return e
}

func (f *feed[T, V]) Written(object T) {
	if f.filter.surelyMatches(object) {
		f.cache.written(f.entryOf(object))
	}
}

func (f *feed[T, V]) Deleting(object T) { f.cache.deleting(f.entryOf(object)) }

// The methods from here on are those of cache.TransformingStore.

func (f *feed[T, V]) Add(item any) error { return f.Update(item) }

func (f *feed[T, V]) Update(item any) error {
	f.cache.watched(f.entryOf(item))
	return nil
}

func (f *feed[T, V]) Delete(item any) error {
	object := item.(T)
	f.cache.watched(&entry[V]{key: KeyOf(object), version: object.GetResourceVersion(), absent: true})
	return nil
}

func (f *feed[T, V]) Replace(items []any, version string) error {
	entries := make([]*entry[V], len(items))
	for i, item := range items {
		entries[i] = f.entryOf(item)
	}
	f.cache.replace(entries, version, true)
	return nil
}

func (f *feed[T, V]) Resync() error { return nil }

func (f *feed[T, V]) Transformer() cache.TransformFunc {
	return func(item any) (any, error) { return f.entryOf(item), nil }
}

// An entry passes through the reflector's pager as a runtime.Object.

func (e *entry[V]) GetObjectKind() schema.ObjectKind { return schema.EmptyObjectKind }
func (e *entry[V]) DeepCopyObject() runtime.Object   { return e }

type observer[T Object] interface {
	Written(T)
	Deleting(T)
}

// observers are the caches that a client tells of its writes.
type observers[T Object] struct{ all sync.Map }

func (o *observers[T]) add(cache observer[T])    { o.all.Store(cache, nil) }
func (o *observers[T]) remove(cache observer[T]) { o.all.Delete(cache) }

func (o *observers[T]) each(tell func(observer[T])) {
	for cache := range o.all.Range {
		tell(cache.(observer[T]))
	}
}
