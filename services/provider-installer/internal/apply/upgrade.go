package apply

import (
	"context"
	"maps"
	"reflect"
	"slices"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"shoal.dev/services/provider-installer/inputs"
	"shoal.dev/services/provider-installer/internal/problem"
	"shoal.dev/services/provider-installer/render"
	"shoal.dev/shared/api/providers"
	"shoal.dev/shared/kit"
)

// keepRules adds the rules that the old controller has now to a role, and says whether any was missing.
func keepRules(role, live *unstructured.Unstructured) bool {
	rules, _ := role.Object["rules"].([]any)
	wanted := len(rules)
	for _, held := range render.Maps(live.Object, "rules") {
		if !slices.ContainsFunc(rules, func(rule any) bool { return reflect.DeepEqual(rule, any(held)) }) {
			rules = append(rules, held)
		}
	}
	role.Object["rules"] = rules
	return len(rules) > wanted
}

func versionsOf(definition *unstructured.Unstructured) (names []string, storage string) {
	for _, version := range render.Maps(definition.Object, "spec", "versions") {
		name, _ := version["name"].(string)
		if names = append(names, name); version["storage"] == true {
			storage = name
		}
	}
	return names, storage
}

// keepStorageVersion has a CRD go on storing what the old controller can convert, which also keeps the way back open.
// It says whether that changed the CRD.
func keepStorageVersion(definition, live *unstructured.Unstructured) bool {
	_, wanted := versionsOf(definition)
	_, current := versionsOf(live)
	if wanted == current {
		return false
	}
	var versions []any
	for _, version := range render.Maps(definition.Object, "spec", "versions") {
		version = maps.Clone(version)
		if version["storage"] = version["name"] == current; version["name"] == current {
			version["served"] = true
		}
		versions = append(versions, version)
	}
	spec := maps.Clone(render.Maps(definition.Object, "spec")[0])
	spec["versions"], definition.Object["spec"] = versions, spec
	return true
}

// migration is the rewriting of all objects of a kind in its storage version.
type migration struct {
	definition, definitionVersion string
	kind                          schema.GroupVersionKind
	resource                      string
}

func migrationOf(live *unstructured.Unstructured) *migration {
	_, storage := versionsOf(live)
	return &migration{
		definition: live.GetName(), definitionVersion: live.GetResourceVersion(), resource: text(live, "spec", "names", "plural"),
		kind: schema.GroupVersionKind{Group: text(live, "spec", "group"), Version: storage, Kind: text(live, "spec", "names", "kind")},
	}
}

// checkStoredVersions refuses a CRD that could not read the objects as they are stored now.
// If it only lacks versions that were stored earlier, it returns the migration that makes it fit.
func checkStoredVersions(definition, live *unstructured.Unstructured) (*migration, error) {
	offered, _ := versionsOf(definition)
	if _, storage := versionsOf(live); !slices.Contains(offered, storage) {
		return nil, problem.Stalled(providers.ReasonStoredVersions,
			"its objects are stored as %s, which this release doesn't have, so nothing was changed: choose a version that has it", storage).Unwatched()
	}
	stored, _, _ := unstructured.NestedStringSlice(live.Object, "status", "storedVersions")
	if slices.ContainsFunc(stored, func(version string) bool { return !slices.Contains(offered, version) }) {
		return migrationOf(live), nil
	}
	return nil, nil
}

func (a *Applier) migrate(ctx context.Context, m *migration) error {
	client := kit.NewClientFor[*header](a.service.API, m.kind, m.resource)
	objects, err := client.FetchAll(ctx, kit.Filter{})
	if err != nil {
		return err
	}
	// The server stores an object again if its encoding would differ, even for a patch that changes nothing.
	if err := each(objects, func(_ int, object *header) error {
		if _, err := client.Patch(ctx, object.Namespace, object.Name, struct{}{}); !apierrors.IsNotFound(err) {
			return err
		}
		return nil
	}); err != nil {
		return err
	}
	_, err = a.knownKinds()[DefinitionKind].headers.Patch(ctx, "", m.definition, map[string]any{
		"metadata": map[string]any{"resourceVersion": m.definitionVersion},
		"status":   map[string]any{"storedVersions": []string{m.kind.Version}},
	}, "status")
	return err
}

// StorageClient reads the objects of a CRD without its conversion webhook. It is nil if there is no such CRD.
func (a *Applier) StorageClient(ctx context.Context, definition string) (*kit.Client[*header], error) {
	live, err := inputs.OrNil(a.knownKinds()[DefinitionKind].whole.Fetch(ctx, "", definition))
	if live == nil {
		return nil, err
	}
	stored := migrationOf(live)
	return kit.NewClientFor[*header](a.service.API, stored.kind, stored.resource), nil
}
