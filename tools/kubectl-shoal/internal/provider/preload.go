package provider

import (
	"context"
	"errors"
	"fmt"
	"strings"

	"github.com/spf13/cobra"

	"shoal.dev/services/provider-installer/release"
	"shoal.dev/services/provider-installer/source"
	"shoal.dev/shared/api/providers"
	"shoal.dev/tools/kubectl-shoal/internal/cli"
)

type preloadOptions struct {
	choice
	env      *cli.Env
	existing bool
	address  string
	network  source.Network
}

func preloadCommand(env *cli.Env) *cobra.Command {
	o := &preloadOptions{env: env}
	command := &cobra.Command{
		Use:     "preload",
		Short:   "Print ConfigMaps that spare providers their downloads",
		Long:    "Print ConfigMaps that spare providers their downloads, for a cluster with no way to the sources.\n\n" + credentialsHelp,
		Example: "  kubectl shoal provider preload --core cluster-api:v1.12.0 > core.yaml\n  kubectl apply --server-side -f core.yaml",
		Args:    cobra.NoArgs,
		RunE:    func(command *cobra.Command, _ []string) error { return o.run(command.Context()) },
	}
	o.addFlags(command)
	command.Flags().BoolVarP(&o.existing, "existing", "e", false, "The providers of this cluster, from their own sources")
	command.Flags().StringVarP(&o.address, "artifact-url", "u", "", "An https:// URL or an OCI `reference`, in place of the built-in sources")
	command.MarkFlagsMutuallyExclusive("existing", "artifact-url")
	return command
}

func (o *preloadOptions) run(ctx context.Context) error {
	chosen, err := o.providers()
	if err != nil {
		return err
	}
	if o.existing == (len(chosen) > 0) {
		return errors.New("either name providers, as in --core cluster-api, or pass --existing")
	}
	download := o.download
	if o.existing {
		session, err := openSession(ctx, o.env)
		if err != nil {
			return err
		}
		chosen, download = session.Providers(), session.Release
	}
	var configMaps []any
	for _, provider := range chosen {
		if spec, _ := provider.Parts(); spec.FetchConfig != nil && spec.FetchConfig.Selector != nil {
			fmt.Fprintln(o.env.ErrOut, providers.Describe(provider), "is left out, as it comes from ConfigMaps already")
			continue
		}
		downloaded, err := download(ctx, provider)
		if err == nil {
			_, err = downloaded.Contract()
		}
		if err != nil {
			return fmt.Errorf("%s: %w", providers.Describe(provider), err)
		}
		configMap, err := downloaded.Preload(provider)
		if err != nil {
			return fmt.Errorf("%s: %w", providers.Describe(provider), err)
		}
		configMaps = append(configMaps, configMap)
	}
	return printManifests(o.env, configMaps)
}

func (o *preloadOptions) download(ctx context.Context, provider providers.Provider) (_ *release.Release, err error) {
	kind, name, address := provider.Type(), provider.GetName(), o.address
	if builtin, known := source.Builtin(kind, name); address == "" && known {
		address = builtin
	} else if address == "" {
		return nil, errors.New("its source is not built in: pass --artifact-url")
	}
	var from source.Source
	if strings.HasPrefix(address, "https://") {
		from, err = o.network.URL(address, kind, name, localAccess())
	} else {
		from, err = o.network.OCI(address, kind, name, localAccess())
	}
	if err != nil {
		return nil, err
	}
	if spec, _ := provider.Parts(); spec.Version != "" {
		return from.Download(ctx, spec.Version)
	}
	return source.Newest(ctx, from, "")
}
