package apply

import (
	"context"
	_ "embed"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"sigs.k8s.io/yaml"

	"shoal.dev/shared/api/providers"
)

// EntryKind is the kind of clusterctl's inventory, which has one entry for each provider.
var EntryKind = schema.GroupVersionKind{Group: "clusterctl.cluster.x-k8s.io", Version: "v1alpha3", Kind: "Provider"}

// EntryResource is its plural.
const EntryResource = "providers"

//go:embed clusterctl.yaml
var entryDefinition []byte

func entry(provider providers.Provider, version string) *unstructured.Unstructured {
	content := &unstructured.Unstructured{Object: map[string]any{"providerName": provider.GetName(), "type": provider.Type().Kind, "version": version}}
	content.SetGroupVersionKind(EntryKind)
	content.SetNamespace(provider.GetNamespace())
	content.SetName(provider.Type().ManifestLabel(provider.GetName()))
	content.SetLabels(map[string]string{providers.ClusterctlLabel + "/core": "inventory"})
	return content
}

// DefineEntries creates the inventory's CRD if it is absent. It is clusterctl's, so one that exists is left alone.
func (a *Applier) DefineEntries(ctx context.Context) error {
	var definition unstructured.Unstructured
	if err := yaml.Unmarshal(entryDefinition, &definition); err != nil {
		return err
	}
	crds := a.knownKinds()[DefinitionKind]
	_, err := crds.headers.Fetch(ctx, "", definition.GetName())
	if apierrors.IsNotFound(err) {
		_, err = crds.whole.Create(ctx, &definition)
	}
	if apierrors.IsAlreadyExists(err) {
		return nil
	}
	return err
}
