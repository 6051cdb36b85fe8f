package distro

import (
	"cmp"

	"shoal.dev/services/runtime-rollout/internal/tomledit"
	"shoal.dev/services/runtime-rollout/internal/verdict"
)

// The plugin that holds the handlers, in config version 1, in 2, and from 3 on.
const (
	shortCRIPlugin = "cri"
	criPlugin      = "io.containerd.grpc.v1.cri"
	runtimePlugin  = "io.containerd.cri.v1.runtime"
)

// schema is a containerd config's version, and the plugin from which its handlers are read.
type schema struct {
	version int64
	plugin  string
}

// schema is the main file's, or the one to give a file that has no settings.
func (c containerd) schema(main source) (schema, error) {
	newest := int64(2)
	for _, release := range []string{"2.0", "2.3"} {
		if c.atLeast(release) {
			newest++
		}
	}
	stated := cmp.Or(main.document["version"], any(int64(1)))
	version, _ := stated.(int64)
	if len(main.document) == 0 {
		version = min(newest, 3)
	}
	has := func(keys ...string) bool {
		return tomledit.Get(tomledit.Get(main.document, "plugins"), keys...) != nil
	}
	short := version == 1 && (has(shortCRIPlugin) || !c.atLeast("2.0"))
	switch {
	case version < 1 || version > newest:
		return schema{}, verdict.Unfit("UnknownConfigVersion", "%s has config version %#v; with containerd %s Shoal edits versions 1 to %d", main.path, stated, c.version, newest)
	case version == 1 && len(main.imports()) > 0, short && has(criPlugin):
		// An import can change the version of the whole, and of two names for one plugin containerd 2 takes either.
		return schema{}, verdict.Unfit("UnknownConfigVersion", "%s is read as config version 1, yet has imports or the CRI table of version 2; convert it, and set version = 2", main.path)
	case version > 2, c.atLeast("2.0") && has(runtimePlugin, "containerd", "runtimes"):
		// AKS has the new tables in a file of version 2, and they hide the old ones.
		return schema{version, runtimePlugin}, nil
	case short:
		return schema{version, shortCRIPlugin}, nil
	default:
		return schema{version, criPlugin}, nil
	}
}

func handlerTable(plugin, handler string) tomledit.Path {
	return tomledit.Path{"plugins", plugin, "containerd", "runtimes", handler}
}

func platformTable(handler string) tomledit.Path {
	return tomledit.Path{"plugins", "io.containerd.cri.v1.images", "runtime_platforms", handler}
}

// definitionsOf lists every table that can define a handler.
func definitionsOf(handler string) []tomledit.Path {
	return []tomledit.Path{handlerTable(shortCRIPlugin, handler), handlerTable(criPlugin, handler), handlerTable(runtimePlugin, handler), crioTable(handler)}
}

// tablesOf lists every table that a handler has in any schema.
func tablesOf(handler string) []tomledit.Path {
	return append(definitionsOf(handler), platformTable(handler))
}
