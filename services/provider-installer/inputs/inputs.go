// Package inputs gathers what a provider refers to, and finds its release. It writes nothing.
package inputs

import (
	"context"
	"maps"
	"os"
	"strings"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"shoal.dev/services/provider-installer/release"
	"shoal.dev/services/provider-installer/render"
	"shoal.dev/services/provider-installer/source"
	"shoal.dev/shared/api/providers"
	"shoal.dev/shared/kit"
)

// Inputs are one provider's.
type Inputs struct {
	// Address says where the releases come from.
	Address string
	// Variables are the keys of the provider's Secret.
	Variables map[string]string

	provider   providers.Provider
	spec       *providers.Spec
	settings   Settings
	reader     Reader
	network    *source.Network
	additional string
	// offered are the user's ConfigMaps: those selected, or those preloaded. kept are our downloads.
	offered, kept []*metav1.PartialObjectMetadata
}

// Gather reads the provider's inputs, but not yet a release.
func Gather(ctx context.Context, provider providers.Provider, settings Settings, reader Reader, network *source.Network) (in *Inputs, err error) {
	spec, _ := provider.Parts()
	in = &Inputs{Variables: map[string]string{}, provider: provider, spec: spec, settings: settings, reader: reader, network: network}
	if in.Address, err = settings.Address(provider); err != nil {
		return nil, err
	}
	if spec.ConfigSecret != nil {
		secret, err := follow(ctx, in, "spec.configSecret", "Secret", *spec.ConfigSecret, reader.Secret)
		if err != nil {
			return nil, err
		}
		for key, value := range secret.Data {
			if in.Variables[key], err = asTyped(value); err != nil {
				return nil, err
			}
		}
	}
	if spec.AdditionalManifests != nil {
		configMap, err := follow(ctx, in, "spec.additionalManifests", "ConfigMap", *spec.AdditionalManifests, reader.ConfigMap)
		if err != nil {
			return nil, err
		}
		in.additional = configMap.Data["manifests"]
	}
	return in, in.listStored(ctx)
}

// asTyped drops what an editor or echo adds to a value. Pasted into YAML, a line end would break it, or turn into a space.
func asTyped(value []byte) (string, error) {
	text, err := release.Text(value)
	if line := strings.TrimRight(text, "\r\n"); !strings.Contains(line, "\n") {
		text = line
	}
	return text, err
}

func follow[T any](ctx context.Context, in *Inputs, field, kind string, reference providers.Reference, read func(context.Context, string, string) (*T, error)) (*T, error) {
	namespace, err := in.settings.locate(in.provider, field, reference)
	if err != nil {
		return nil, err
	}
	object, err := read(ctx, namespace, reference.Name)
	if object == nil && err == nil {
		err = missing(field, kind, namespace, reference.Name)
	}
	return object, err
}

// Source returns the place that the provider's releases come from.
func (in *Inputs) Source(ctx context.Context) (source.Source, error) {
	if in.selects() {
		return selected{in}, nil
	}
	access := source.Access{Secret: maps.Clone(in.Variables), CABundle: in.settings.CABundle}
	if strings.TrimSpace(access.Secret[source.GitHubTokenKey]) == "" {
		access.Secret[source.GitHubTokenKey] = os.Getenv("GITHUB_TOKEN")
	}
	if in.spec.FetchConfig == nil || in.spec.FetchConfig.OCI == "" {
		return in.network.URL(in.Address, in.provider.Type(), in.provider.GetName(), access)
	}
	for _, reference := range in.spec.FetchConfig.PullSecrets {
		secret, err := follow(ctx, in, "spec.fetchConfig.pullSecrets", "Secret", providers.Reference{Name: reference.Name}, in.reader.Secret)
		if err != nil {
			return nil, err
		}
		access.DockerConfigs = append(access.DockerConfigs, secret.Data[corev1.DockerConfigJsonKey])
	}
	return in.network.OCI(in.Address, in.provider.Type(), in.provider.GetName(), access)
}

// Render renders a release with these inputs.
func (in *Inputs) Render(from *release.Release) (*render.Output, error) {
	output, err := render.Render(render.Input{
		Provider: in.provider, Components: from.Components, AdditionalManifests: in.additional, Variables: in.Variables, Images: in.settings.Images,
	})
	if err == nil && in.spec.AdditionalManifests != nil && in.additional == "" {
		output.Warnings = append(output.Warnings, "the ConfigMap of spec.additionalManifests has nothing under the key manifests")
	}
	return output, err
}

// Fingerprint changes with anything that Render depends on, given the ConfigMap that holds the release.
func (in *Inputs) Fingerprint(stored metav1.Object) string {
	return kit.Hash([]any{in.provider.GetUID(), in.spec, in.Variables, in.additional, in.settings.Images, stored.GetUID(), stored.GetResourceVersion()})
}

// Configuration is the part of the Secret that is meant for the provider, and not for its source.
func (in *Inputs) Configuration() map[string]string {
	configuration := maps.Clone(in.Variables)
	for _, key := range source.CredentialKeys {
		delete(configuration, key)
	}
	return configuration
}
