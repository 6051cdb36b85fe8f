package kit

import (
	"flag"
	"maps"
	"strconv"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"pgregory.net/rapid"
)

// The flag -rapid.seed still overrides this.
func init() { _ = flag.Set("rapid.seed", "1") }

func newTestCache() *Cache[int] {
	cache := &Cache[int]{firstSync: make(chan struct{})}
	cache.replace(nil, "1", true)
	return cache
}

func contentOf(cache *Cache[int]) map[string]int {
	content := map[string]int{}
	for _, e := range cache.entries {
		content[e.key.Name] = e.value
	}
	return content
}

// Each object's value is its version, so that going back in time shows.
func TestCacheNeverGoesBackAndEndsAsTheServer(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		cache, server, version := newTestCache(), map[string]int{}, 1
		var events, answers []*entry[int]
		told := map[string]int{}
		cache.OnChange(func(change Change[int]) {
			require.Equal(t, told[change.Key.Name], change.Old)
			require.True(t, change.New == 0 || change.New > change.Old)
			if told[change.Key.Name] = change.New; change.New == 0 {
				delete(told, change.Key.Name)
			}
		})
		entryOf := func(name string, at int) *entry[int] {
			return &entry[int]{key: Key{Name: name}, version: strconv.Itoa(at), value: at}
		}
		change := func(t *rapid.T) *entry[int] {
			version++
			event := entryOf(rapid.SampledFrom([]string{"a", "b", "c"}).Draw(t, "name"), version)
			server[event.key.Name], events = version, append(events, event)
			return event
		}

		t.Repeat(map[string]func(*rapid.T){
			"another writes": func(t *rapid.T) { change(t) },
			"we write":       func(t *rapid.T) { answers = append(answers, change(t)) },
			"another deletes": func(t *rapid.T) {
				event := change(t)
				event.absent = true
				delete(server, event.key.Name)
			},
			"an answer arrives": func(t *rapid.T) {
				if len(answers) == 0 {
					t.Skip()
				}
				cache.written(answers[0])
				if held, found := cache.Get("", answers[0].key.Name); found {
					require.GreaterOrEqual(t, held, answers[0].value, "our own write shows at once")
				}
				answers = answers[1:]
			},
			"an event arrives": func(t *rapid.T) {
				if len(events) == 0 {
					t.Skip()
				}
				cache.watched(events[0])
				events = events[1:]
			},
			"the watch expires": func(*rapid.T) {
				var listed []*entry[int]
				for name, at := range server {
					listed = append(listed, entryOf(name, at))
				}
				cache.replace(listed, strconv.Itoa(version), true)
				events = nil
			},
		})
		for _, event := range events {
			cache.watched(event)
		}
		for _, answer := range answers {
			cache.written(answer)
		}
		require.Equal(t, server, contentOf(cache))
		require.True(t, maps.Equal(server, told), "the handlers were told of every change")
	})
}

func TestAListingKeepsOnlyNewerWrites(t *testing.T) {
	cache := newTestCache()
	cache.written(&entry[int]{key: Key{Name: "old"}, version: "5", value: 5})
	cache.written(&entry[int]{key: Key{Name: "new"}, version: "10", value: 10})
	cache.replace(nil, "9", true)
	assert.Equal(t, map[string]int{"new": 10}, contentOf(cache))

	cache.replace(nil, "3", true)
	assert.Empty(t, contentOf(cache), "after etcd is restored, nothing held counts")
}

func TestAnEqualViewWakesNobody(t *testing.T) {
	cache, wakes := newTestCache(), 0
	cache.watched(&entry[int]{key: Key{Name: "a"}, version: "2", value: 7})
	cache.Notify(func() { wakes++ })
	cache.watched(&entry[int]{key: Key{Name: "a"}, version: "3", value: 7})
	cache.watched(&entry[int]{key: Key{Name: "left out"}, version: "4", absent: true})
	assert.Equal(t, 1, wakes, "only Notify's first call")
	_, version, _ := cache.GetVersioned("", "a")
	assert.Equal(t, "3", version)
}
