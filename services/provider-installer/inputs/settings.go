package inputs

import (
	"fmt"
	"slices"
	"strings"

	"github.com/drone/envsubst/v2"
	corev1 "k8s.io/api/core/v1"
	"sigs.k8s.io/yaml"

	"shoal.dev/services/provider-installer/internal/problem"
	"shoal.dev/services/provider-installer/render"
	"shoal.dev/services/provider-installer/source"
	"shoal.dev/shared/api/providers"
)

// ServiceName is the name of the service, of its field manager, and of the ConfigMap with its settings.
const ServiceName = "provider-installer"

// Settings are the chart's values that apply to every provider.
type Settings struct {
	// Getenv reads the installer's environment. It is nil elsewhere, as a cluster must not have a user's variables sent to it.
	Getenv func(name string) string `json:"-"`
	// Namespace is the chart's.
	Namespace        string        `json:"-"`
	SecretNamespaces []string      `json:"secretNamespaces"`
	CABundle         string        `json:"caBundle"`
	Images           render.Images `json:"images"`
	Providers        []struct {
		Name string `json:"name"`
		Type string `json:"type"`
		URL  string `json:"url"`
	} `json:"providers"`
}

// ParseSettings reads the chart's ConfigMap.
func ParseSettings(configMap *corev1.ConfigMap) (Settings, error) {
	settings := Settings{Namespace: configMap.Namespace}
	if err := yaml.UnmarshalStrict([]byte(configMap.Data["settings.yaml"]), &settings); err != nil {
		return settings, problem.Stalled(providers.ReasonInputMissing, "ConfigMap %s/%s is malformed: %w", configMap.Namespace, configMap.Name, err)
	}
	return settings, nil
}

// Address says where a provider's releases come from.
func (s Settings) Address(provider providers.Provider) (string, error) {
	spec, _ := provider.Parts()
	switch from := spec.FetchConfig; {
	case from == nil:
	case from.OCI == "" && len(from.PullSecrets) > 0:
		return "", problem.Stalled(providers.ReasonFetchConfig, "spec.fetchConfig.pullSecrets are only for oci")
	case from.Selector != nil:
		return "ConfigMap", nil
	default:
		return from.URL + from.OCI, nil
	}
	for _, row := range slices.Backward(s.Providers) {
		if row.Type == provider.Type().Kind && row.Name == provider.GetName() {
			if s.Getenv == nil && strings.Contains(row.URL, "${") {
				return "", fmt.Errorf("the url of %s in the chart's clusterctl.providers has variables, whose values only the installer knows", row.Name)
			}
			address, err := envsubst.Eval(row.URL, s.Getenv)
			if err != nil {
				return "", problem.Stalled(providers.ReasonUnknownProvider, "the url of %s in the chart's clusterctl.providers: %w", row.Name, err)
			}
			return address, nil
		}
	}
	if address, known := source.Builtin(provider.Type(), provider.GetName()); known {
		return address, nil
	}
	return "", problem.Stalled(providers.ReasonFetchConfig, "no %s named %s is built in or listed in the chart's clusterctl.providers: set spec.fetchConfig",
		provider.Type().Kind, provider.GetName())
}

// locate returns the namespace of a reference, if the provider may read from it.
func (s Settings) locate(provider providers.Provider, field string, reference providers.Reference) (string, error) {
	if reference.Namespace == "" {
		return provider.GetNamespace(), nil
	}
	allowed := append([]string{provider.GetNamespace(), s.Namespace}, s.SecretNamespaces...)
	if slices.Contains(allowed, reference.Namespace) || slices.Contains(allowed, "*") {
		return reference.Namespace, nil
	}
	return "", problem.Stalled(providers.ReasonNamespaceNotAllowed, "%s is in namespace %s: move it to %s, or list that namespace in the chart's secretNamespaces",
		field, reference.Namespace, provider.GetNamespace())
}

func missing(field, kind, namespace, name string) error {
	return problem.Stalled(providers.ReasonInputMissing, "%s names %s %s/%s, which does not exist", field, kind, namespace, name)
}
