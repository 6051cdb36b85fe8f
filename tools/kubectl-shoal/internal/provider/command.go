// Package provider is `kubectl shoal provider`, and the planner of the Cluster API provider kinds.
package provider

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"

	"github.com/spf13/cobra"
	"k8s.io/apimachinery/pkg/util/validation"
	"sigs.k8s.io/yaml"

	"shoal.dev/services/provider-installer/preview"
	"shoal.dev/services/provider-installer/release"
	"shoal.dev/services/provider-installer/source"
	"shoal.dev/shared/api/providers"
	"shoal.dev/tools/kubectl-shoal/internal/cli"
)

// Command is `kubectl shoal provider`.
func Command(env *cli.Env) *cobra.Command {
	command := &cobra.Command{Use: "provider", Aliases: []string{"providers"}, Short: "Declare Cluster API providers, look for upgrades, and prepare an air gap"}
	upgrade := &cobra.Command{Use: "upgrade", Short: "Look for newer versions"}
	upgrade.AddCommand(upgradePlanCommand(env))
	command.AddCommand(initCommand(env), upgrade, preloadCommand(env), publishCommand(env))
	return command
}

func openSession(ctx context.Context, env *cli.Env) (*preview.Session, error) {
	api, err := env.API()
	if err != nil {
		return nil, err
	}
	return preview.Open(ctx, api)
}

// choice is the providers that flags name.
type choice struct {
	named     map[providers.Type]*[]string
	namespace string
}

func (c *choice) addFlags(command *cobra.Command) {
	c.named = map[providers.Type]*[]string{}
	for kind, flag := range map[providers.Type][2]string{
		providers.Core: {"core"}, providers.Bootstrap: {"bootstrap", "b"}, providers.ControlPlane: {"control-plane", "c"},
		providers.Infrastructure: {"infrastructure", "i"}, providers.IPAM: {"ipam"}, providers.RuntimeExtension: {"runtime-extension"}, providers.Addon: {"addon"},
	} {
		c.named[kind] = command.Flags().StringSliceP(flag[0], flag[1], nil, kind.Kind+", as `name[:namespace][:version]`")
	}
	command.Flags().StringVar(&c.namespace, "target-namespace", "", "The `namespace` of the providers that name none. Absent: one for each")
}

func (c *choice) providers() (chosen []providers.Provider, _ error) {
	for _, kind := range providers.Types {
		for _, text := range *c.named[kind] {
			if text = strings.TrimSpace(text); text == "-" {
				continue
			}
			provider, err := parseProvider(kind, text, c.namespace)
			if err != nil {
				return nil, fmt.Errorf("%s %q: %w", kind.Kind, text, err)
			}
			chosen = append(chosen, provider)
		}
	}
	return chosen, nil
}

func parseProvider(kind providers.Type, text, namespace string) (providers.Provider, error) {
	parts := append(strings.SplitN(text, ":", 3), "", "")
	if release.IsVersion(parts[1]) && parts[2] == "" {
		parts[1], parts[2] = "", parts[1] // As clusterctl has it.
	}
	provider := kind.New()
	provider.SetName(strings.ToLower(parts[0]))
	provider.SetNamespace(cmp.Or(parts[1], namespace, defaultNamespace(kind, provider.GetName())))
	if len(validation.IsDNS1123Subdomain(provider.GetName()))+len(validation.IsDNS1123Label(provider.GetNamespace())) > 0 {
		return nil, errors.New("write name, name:v1.2.3, name:namespace or name:namespace:v1.2.3")
	}
	spec, _ := provider.Parts()
	if spec.Version = parts[2]; spec.Version == "" {
		return provider, nil
	}
	_, err := release.ParseVersion(spec.Version)
	return provider, err
}

// defaultNamespace agrees with the chart named providers, and with the Cluster API operator's.
func defaultNamespace(kind providers.Type, name string) string {
	if kind == providers.Core {
		return "capi-system"
	}
	return name + "-" + kind.ManifestLabel("system")
}

const credentialsHelp = `Credentials come from GITHUB_TOKEN, GITLAB_ACCESS_TOKEN, OCI_USERNAME, OCI_PASSWORD, OCI_ACCESS_TOKEN and
OCI_REFRESH_TOKEN, or from the logins stored in Docker's config.json. HTTPS_PROXY and SSL_CERT_FILE are obeyed.`

func localAccess() source.Access {
	access := source.Access{Secret: map[string]string{source.GitHubTokenKey: os.Getenv("GITHUB_TOKEN"), source.GitLabTokenKey: os.Getenv("GITLAB_ACCESS_TOKEN")}}
	for _, key := range []string{source.OCIUsernameKey, source.OCIPasswordKey, source.OCIAccessKey, source.OCIRefreshKey} {
		access.Secret[key] = os.Getenv(key)
	}
	home, _ := os.UserHomeDir()
	if config, err := os.ReadFile(filepath.Join(cmp.Or(os.Getenv("DOCKER_CONFIG"), filepath.Join(home, ".docker")), "config.json")); err == nil {
		access.DockerConfigs = [][]byte{config}
	}
	return access
}

func printManifests(env *cli.Env, objects []any) error {
	for _, object := range objects {
		text, err := yaml.Marshal(object)
		if err == nil {
			_, err = fmt.Fprintf(env.Out, "---\n%s", text)
		}
		if err != nil {
			return err
		}
	}
	return nil
}
