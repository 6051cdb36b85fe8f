package provider

import (
	"errors"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/spf13/cobra"
	utilruntime "k8s.io/apimachinery/pkg/util/runtime"

	"shoal.dev/services/provider-installer/release"
	"shoal.dev/services/provider-installer/source"
	"shoal.dev/shared/api/providers"
	"shoal.dev/tools/kubectl-shoal/internal/cli"
)

func publishCommand(env *cli.Env) *cobra.Command {
	command := &cobra.Command{
		Use:     "publish --artifact-url REFERENCE (--dir FOLDER | --file FILE...)",
		Short:   "Push a release to an OCI registry",
		Long:    "Push a release's metadata and components to an OCI registry, for spec.fetchConfig.oci.\n\n" + credentialsHelp,
		Example: "  kubectl shoal provider publish -u registry.example.com/capi/metal:v1.0.0 -d out",
		Args:    cobra.NoArgs,
	}
	reference := command.Flags().StringP("artifact-url", "u", "", "The `reference` with its tag; http:// in front for a registry without TLS")
	folder := command.Flags().StringP("dir", "d", "", "A `folder` whose .yaml files are pushed")
	paths := command.Flags().StringSliceP("file", "f", nil, "A `file` to push; may be repeated")
	utilruntime.Must(command.MarkFlagRequired("artifact-url"))
	command.MarkFlagsOneRequired("dir", "file")
	command.RunE = func(command *cobra.Command, _ []string) error {
		files, err := readRelease(*folder, *paths)
		if err != nil {
			return err
		}
		registry, err := new(source.Network).OCI(*reference, providers.Type{}, "", localAccess())
		if err != nil {
			return err
		}
		digest, err := registry.Publish(command.Context(), files)
		if err == nil {
			_, err = fmt.Fprintf(env.Out, "%s@%s\n", *reference, digest)
		}
		return err
	}
	return command
}

func readRelease(folder string, paths []string) (map[string][]byte, error) {
	if folder != "" {
		entries, err := os.ReadDir(folder)
		if err != nil {
			return nil, err
		}
		for _, entry := range entries {
			if filepath.Ext(entry.Name()) == ".yaml" && !entry.IsDir() {
				paths = append(paths, filepath.Join(folder, entry.Name()))
			}
		}
	}
	files := map[string][]byte{}
	for _, path := range paths {
		if _, taken := files[filepath.Base(path)]; taken {
			return nil, fmt.Errorf("two files are named %s", filepath.Base(path))
		}
		file, err := os.Open(path)
		if err != nil {
			return nil, err
		}
		files[filepath.Base(path)], err = release.Read(file)
		if err := errors.Join(err, file.Close()); err != nil {
			return nil, fmt.Errorf("%s: %w", path, err)
		}
	}
	for _, needed := range []string{release.MetadataFile, "components.yaml"} {
		if !slices.ContainsFunc(slices.Collect(maps.Keys(files)), func(name string) bool { return strings.HasSuffix(name, needed) }) {
			return nil, fmt.Errorf("no file's name ends in %s, so no provider could be installed from it", needed)
		}
	}
	return files, nil
}
