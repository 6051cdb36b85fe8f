// Package render turns a release and a provider's spec into the objects to apply. It is pure and deterministic.
package render

import (
	"fmt"
	"slices"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"shoal.dev/services/provider-installer/internal/problem"
	"shoal.dev/shared/api/providers"
)

// Input is all that rendering depends on.
type Input struct {
	Provider            providers.Provider
	Components          []byte
	AdditionalManifests string
	// Variables are the keys of the provider's Secret.
	Variables map[string]string
	// Images are the cluster's overrides, which win over all others.
	Images Images
}

// Output is a rendered release.
type Output struct {
	Objects []*unstructured.Unstructured
	// Warnings name the parts of the spec that had no effect.
	Warnings []string
	// OwnGates holds, by Deployment, the --feature-gates flag as it would be without the release's gates.
	OwnGates map[string]string
}

// The kinds that get special treatment, here and when they are applied.
var (
	DefinitionKind = schema.GroupKind{Group: "apiextensions.k8s.io", Kind: "CustomResourceDefinition"}
	DeploymentKind = schema.GroupKind{Group: "apps", Kind: "Deployment"}
	SecretKind     = schema.GroupKind{Kind: "Secret"}
	ConfigMapKind  = schema.GroupKind{Kind: "ConfigMap"}
)

// The groups that do.
const (
	RBACGroup        = "rbac.authorization.k8s.io"
	AdmissionGroup   = "admissionregistration.k8s.io"
	CertManagerGroup = "cert-manager.io"
)

// KindOf returns an object's group and kind.
func KindOf(object *unstructured.Unstructured) schema.GroupKind {
	return object.GroupVersionKind().GroupKind()
}

// IsWorkload says whether objects of the kind run pods for good.
func IsWorkload(kind schema.GroupKind) bool {
	return kind.Group == "apps" && slices.Contains([]string{"Deployment", "DaemonSet", "StatefulSet"}, kind.Kind)
}

// Render runs the steps in the Cluster API operator's order. Its errors may quote a variable's value: see [Redact].
func Render(input Input) (*Output, error) {
	output := &Output{OwnGates: map[string]string{}}
	for _, step := range []struct {
		reason string
		run    func(Input) error
	}{
		{providers.ReasonFetch, output.parse},
		{providers.ReasonImageOverride, output.overrideImagesFromSecret},
		{providers.ReasonFetch, output.retarget},
		{providers.ReasonCustomization, output.customize},
		{providers.ReasonPatch, output.patch},
		{providers.ReasonImageOverride, output.overrideImages},
		{providers.ReasonFetch, output.finish},
	} {
		if err := step.run(input); err != nil {
			return nil, problem.Stalled(step.reason, "%w", err)
		}
	}
	return output, nil
}

func (o *Output) warn(format string, args ...any) {
	if warning := fmt.Sprintf(format, args...); !slices.Contains(o.Warnings, warning) {
		o.Warnings = append(o.Warnings, warning)
	}
}

func describe(object *unstructured.Unstructured) string {
	return object.GetKind() + " " + object.GetName()
}

// Maps returns the maps at a path, in place, and passes through every list on the way.
func Maps(value any, path ...string) []map[string]any {
	switch value := value.(type) {
	case []any:
		var found []map[string]any
		for _, item := range value {
			found = append(found, Maps(item, path...)...)
		}
		return found
	case map[string]any:
		if len(path) == 0 {
			return []map[string]any{value}
		}
		return Maps(value[path[0]], path[1:]...)
	}
	return nil
}
