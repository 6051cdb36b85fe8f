package preview

import (
	"cmp"
	"context"
	"errors"
	"maps"
	"reflect"
	"slices"
	"strings"

	"github.com/aymanbagabas/go-udiff"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"sigs.k8s.io/yaml"

	"shoal.dev/services/provider-installer/inputs"
	"shoal.dev/services/provider-installer/internal/apply"
	"shoal.dev/services/provider-installer/internal/problem"
	"shoal.dev/services/provider-installer/render"
	"shoal.dev/shared/api/providers"
	"shoal.dev/shared/kit"
)

// Plan is what a provider would come to, once any upgrade has finished. It holds no value of a Secret.
type Plan struct {
	Installed string   `json:"installed,omitempty"`
	Version   string   `json:"version"`
	Changes   []Change `json:"changes,omitempty"`
	// Notes are what the provider would wait for, and the parts of its spec that have no effect.
	Notes []string `json:"notes,omitempty"`
}

// Change is what would happen to one component.
type Change struct {
	providers.Component `json:",inline"`
	// Action is create, change or delete.
	Action string `json:"action"`
	// Diff is a unified diff of a changed object's YAML.
	Diff string `json:"diff,omitempty"`
}

// Plan predicts a provider's sync. Secrets and ConfigMaps among the documents count in place of the cluster's.
func (s *Session) Plan(ctx context.Context, provider providers.Provider, documents []*unstructured.Unstructured) (*Plan, error) {
	if err := s.cluster.Preflight(provider); err != nil {
		return nil, err
	}
	in, err := inputs.Gather(ctx, provider, s.settings, withDocuments{s.live, documents}, &s.network)
	if err != nil {
		return nil, err
	}
	secrets := s.secrets(ctx, provider, in)
	plan, err := s.plan(ctx, provider, in, secrets)
	if err != nil {
		redacted := errors.New(render.Redact(err.Error(), secrets))
		if IsRefusal(err) {
			return nil, problem.Stalled(problem.Of(err, "").Reason, "%w", redacted)
		}
		return nil, redacted
	}
	return plan, nil
}

// secrets returns the values to mask: those that the provider has now, and those that it would get.
func (s *Session) secrets(ctx context.Context, provider providers.Provider, next *inputs.Inputs) map[string]string {
	secrets := maps.Clone(next.Variables)
	if current := s.cluster.Winner(provider.Type(), provider.GetName()); current != nil {
		// Without its inputs, it has no values to mask.
		if in, _ := inputs.Gather(ctx, current, s.settings, s.live, &s.network); in != nil {
			for name, value := range in.Variables {
				if value != secrets[name] {
					secrets["old "+name] = value
				}
			}
		}
	}
	return secrets
}

func (s *Session) plan(ctx context.Context, provider providers.Provider, in *inputs.Inputs, secrets map[string]string) (*Plan, error) {
	loaded, err := s.load(ctx, provider, in)
	if err != nil {
		return nil, err
	}
	contract, err := loaded.Contract()
	if err != nil {
		return nil, err
	}
	output, err := in.Render(loaded)
	if err != nil {
		return nil, err
	}
	plan := &Plan{Installed: s.cluster.InstalledVersion(provider), Version: loaded.Version}
	for _, warning := range output.Warnings {
		plan.Notes = append(plan.Notes, render.Redact(warning, secrets))
	}
	if err := s.cluster.CheckContract(provider, loaded.Version, contract); err != nil && plan.Installed != plan.Version {
		// The core may be upgraded by the same manifest.
		plan.Notes = append(plan.Notes, err.Error())
	}

	_, status := provider.Parts()
	set := apply.NewSet(provider, loaded.Version, output, in.Configuration())
	writes, err := s.applier.Plan(ctx, set, apply.Maintain, status.Inventory)
	if absent, ok := errors.AsType[apply.NotServedError](err); ok {
		plan.Notes = append(plan.Notes, "it would wait, as "+absent.Error())
		return plan, nil
	} else if err != nil {
		return nil, err
	}
	differences, err := s.applier.Preview(ctx, writes)
	if err != nil {
		return nil, err
	}
	for _, d := range differences {
		if d.Before == nil {
			plan.Changes = append(plan.Changes, Change{Component: d.Component, Action: "create"})
		} else if diff := maskedDiff(d.Before, d.After, secrets); diff != "" {
			plan.Changes = append(plan.Changes, Change{d.Component, "change", diff})
		}
	}
	obsolete, err := s.applier.Obsolete(ctx, set, status.Inventory)
	for _, found := range obsolete {
		plan.Changes = append(plan.Changes, Change{Component: found.Component, Action: "delete"})
	}
	slices.SortStableFunc(plan.Changes, func(a, b Change) int { return cmp.Compare(a.String(), b.String()) })
	return plan, err
}

func maskedDiff(before, after *unstructured.Unstructured, secrets map[string]string) string {
	before, after = before.DeepCopy(), after.DeepCopy()
	if render.KindOf(after) == render.SecretKind {
		old, _ := before.Object["data"].(map[string]any)
		next, _ := after.Object["data"].(map[string]any)
		for key, value := range next {
			if next[key] = "(masked)"; !reflect.DeepEqual(value, old[key]) {
				next[key] = "(masked, new)"
			}
		}
		for key := range old {
			old[key] = "(masked)"
		}
	}
	_, hunks, _ := strings.Cut(udiff.Unified("", "", shown(before, secrets), shown(after, secrets)), "@@")
	if hunks == "" {
		return ""
	}
	return "@@" + hunks
}

// shown leaves out bookkeeping, and shortens each CRD schema of thousands of lines to a hash.
func shown(object *unstructured.Unstructured, secrets map[string]string) string {
	delete(object.Object, "status")
	for _, metadata := range render.Maps(object.Object, "metadata") {
		for _, field := range []string{"managedFields", "resourceVersion", "generation", "uid", "creationTimestamp"} {
			delete(metadata, field)
		}
		for _, annotations := range render.Maps(metadata, "annotations") {
			maps.DeleteFunc(annotations, func(key string, _ any) bool {
				return strings.HasPrefix(key, "shoal.dev/") || strings.HasSuffix(key, "/last-applied-configuration")
			})
		}
	}
	for _, version := range render.Maps(object.Object, "spec", "versions") {
		version["schema"] = "(hash " + kit.Hash(version["schema"]) + ")"
	}
	text, err := yaml.Marshal(redacted(object.Object, secrets))
	if err != nil {
		panic(err) // It was decoded from JSON.
	}
	return string(text)
}

func redacted(value any, secrets map[string]string) any {
	switch value := value.(type) {
	case string:
		return render.Redact(value, secrets)
	case []any:
		for i := range value {
			value[i] = redacted(value[i], secrets)
		}
	case map[string]any:
		for key := range value {
			value[key] = redacted(value[key], secrets)
		}
	}
	return value
}
