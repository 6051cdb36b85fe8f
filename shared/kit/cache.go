package kit

import (
	"cmp"
	"reflect"
	"slices"
	"strings"
	"sync"

	"k8s.io/apimachinery/pkg/util/resourceversion"
	"k8s.io/client-go/tools/cache"
)

// Key is an object's namespace and name.
type Key = cache.ObjectName

// KeyOf returns the object's key.
func KeyOf(object Object) Key { return cache.MetaObjectToName(object) }

// Change tells that a cached value came, changed or went. Old or New is zero if there is none.
type Change[V any] struct {
	Key      Key
	Old, New V
}

// Cache holds one value for each watched object. Its values must not be changed.
type Cache[V any] struct {
	mu      sync.RWMutex
	entries []*entry[V] // sorted by key
	// seen is the resource version that the watch has reached.
	seen     string
	synced   bool
	served   bool
	onChange []func(Change[V])
	onSync   []func()

	firstSync chan struct{}
	stop      func()
}

type entry[V any] struct {
	key     Key
	version string
	value   V
	// absent marks an object that is gone, or that the view leaves out.
	absent bool
}

// Get returns the value for an object. The namespace is empty for cluster-scoped kinds.
func (c *Cache[V]) Get(namespace, name string) (value V, found bool) {
	value, _, found = c.GetVersioned(namespace, name)
	return value, found
}

// GetVersioned also returns the resource version that the value was derived from.
func (c *Cache[V]) GetVersioned(namespace, name string) (value V, version string, found bool) {
	c.mu.RLock()
	defer c.mu.RUnlock()
	if i, found := find(c.entries, Key{Namespace: namespace, Name: name}); found {
		return c.entries[i].value, c.entries[i].version, true
	}
	return value, "", false
}

// List returns all values, by namespace and name.
func (c *Cache[V]) List() []V {
	c.mu.RLock()
	defer c.mu.RUnlock()
	values := make([]V, len(c.entries))
	for i, e := range c.entries {
		values[i] = e.value
	}
	return values
}

// Synced says whether the cache has been filled. Those declared during set-up are, before any sync runs.
func (c *Cache[V]) Synced() bool {
	c.mu.RLock()
	defer c.mu.RUnlock()
	return c.synced
}

// Served says whether the cluster has the API of an optional watch.
func (c *Cache[V]) Served() bool {
	c.mu.RLock()
	defer c.mu.RUnlock()
	return c.served
}

// Stop ends a watch that a sync started, and no longer needs.
func (c *Cache[V]) Stop() { c.stop() }

// OnChange calls the handler for each value held now, and for each change. It should only wake a loop.
func (c *Cache[V]) OnChange(handler func(Change[V])) {
	c.mu.Lock()
	c.onChange = append(c.onChange, handler)
	held := slices.Clone(c.entries)
	c.mu.Unlock()
	for _, e := range held {
		handler(Change[V]{Key: e.key, New: e.value})
	}
}

// Notify calls wake on any change, also when the cache is first filled or its API comes or goes.
func (c *Cache[V]) Notify(wake func()) {
	c.mu.Lock()
	c.onChange = append(c.onChange, func(Change[V]) { wake() })
	c.onSync = append(c.onSync, wake)
	synced := c.synced
	c.mu.Unlock()
	if synced {
		wake()
	}
}

// watched takes in an event of the watch, unless one of our own writes has overtaken it.
func (c *Cache[V]) watched(next *entry[V]) {
	c.update(next, func(held *entry[V]) bool {
		c.seen = next.version
		return held == nil || newer(next.version, held.version) || next.absent && next.version == held.version
	})
}

// written takes in the answer to a write, unless the watch has got there first.
func (c *Cache[V]) written(next *entry[V]) {
	c.update(next, func(held *entry[V]) bool {
		return c.synced && newer(next.version, c.seen) && (held == nil || newer(next.version, held.version))
	})
}

// deleting marks an object that we have just deleted, until the watch tells more.
func (c *Cache[V]) deleting(next *entry[V]) {
	c.update(next, func(held *entry[V]) bool { return held != nil && held.version == next.version })
}

func (c *Cache[V]) update(next *entry[V], accept func(held *entry[V]) bool) {
	c.mu.Lock()
	var held *entry[V]
	i, found := find(c.entries, next.key)
	if found {
		held = c.entries[i]
	}
	switch {
	case !accept(held):
		next = held
	case next.absent && found:
		c.entries, next = slices.Delete(c.entries, i, i+1), nil
	case next.absent:
		next = nil
	case found:
		c.entries[i] = next
	default:
		c.entries = slices.Insert(c.entries, i, next)
	}
	handlers := c.onChange
	c.mu.Unlock()
	announce(handlers, held, next)
}

// replace takes in a full listing, and keeps only those writes of ours that are newer.
func (c *Cache[V]) replace(listed []*entry[V], version string, served bool) {
	listed = slices.DeleteFunc(listed, func(e *entry[V]) bool { return e.absent })
	slices.SortFunc(listed, func(a, b *entry[V]) int { return compareKeys(a.key, b.key) })

	c.mu.Lock()
	before := c.entries
	// A version that went back means that etcd was restored, and then nothing held counts.
	if served && !newer(c.seen, version) {
		for _, held := range before {
			if !newer(held.version, version) {
				continue
			}
			if i, found := find(listed, held.key); found {
				listed[i] = held
			} else {
				listed = slices.Insert(listed, i, held)
			}
		}
	}
	c.entries, c.seen, c.served = slices.Clone(listed), version, served
	if !c.synced {
		c.synced = true
		close(c.firstSync)
	}
	handlers, onSync := c.onChange, c.onSync
	c.mu.Unlock()

	for _, next := range listed {
		var held *entry[V]
		if i, found := find(before, next.key); found {
			held = before[i]
		}
		announce(handlers, held, next)
	}
	for _, held := range before {
		if _, found := find(listed, held.key); !found {
			announce(handlers, held, nil)
		}
	}
	for _, wake := range onSync {
		wake()
	}
}

func announce[V any](handlers []func(Change[V]), held, next *entry[V]) {
	if held == next || held != nil && next != nil && reflect.DeepEqual(held.value, next.value) {
		return
	}
	var change Change[V]
	if held != nil {
		change.Key, change.Old = held.key, held.value
	}
	if next != nil {
		change.Key, change.New = next.key, next.value
	}
	for _, handler := range handlers {
		handler(change)
	}
}

func find[V any](entries []*entry[V], key Key) (int, bool) {
	return slices.BinarySearchFunc(entries, key, func(e *entry[V], key Key) int { return compareKeys(e.key, key) })
}

func compareKeys(a, b Key) int {
	return cmp.Or(strings.Compare(a.Namespace, b.Namespace), strings.Compare(a.Name, b.Name))
}

// newer is true also for versions that can't be ordered, which an aggregated API may have: the latest word then wins.
func newer(version, than string) bool {
	order, err := resourceversion.CompareResourceVersion(version, than)
	return order > 0 || err != nil && version != than
}
