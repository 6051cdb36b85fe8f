package programs

import (
	"context"
	"crypto/sha256"
	"fmt"
	"os"
	"path/filepath"
	"strings"

	"golang.org/x/mod/modfile"

	"shoal.dev/shared/testkit/workspace"
)

// kubernetesModule builds one binary that is five programs. Every other module names its programs in tool lines.
const kubernetesModule = "kubernetes"

func fromModule(ctx context.Context, module string) (string, error) {
	root, err := workspace.Root()
	if err != nil {
		return "", err
	}
	source := filepath.Join(root, "tools", "pinned", module)
	pins, err := os.ReadFile(filepath.Join(source, "go.mod"))
	if err != nil {
		return "", err
	}
	name := fmt.Sprintf("%s-go-%.6x", module, sha256.Sum256(pins))
	return cached(name, "Building "+module+" with Go, which can take minutes", func(dir string) error {
		file, err := modfile.Parse("go.mod", pins, nil)
		if err != nil {
			return err
		}
		bin := filepath.Join(dir, "bin") + string(filepath.Separator)
		// The tag leaves the cloud SDKs out of Prometheus, and means nothing to the others.
		args := []string{"build", "-trimpath", "-buildvcs=false", "-tags=remove_all_sd", "-ldflags=-s -w" + versionStamp(file), "-o"}
		if len(file.Tool) > 0 {
			args = append(args, bin, "tool")
		} else {
			args = append(args, bin+module, ".")
		}
		cmd := workspace.Go(ctx, source, args...)
		cmd.Env = append(cmd.Env, "GOWORK=off", "GOOS=", "GOARCH=")
		if output, err := cmd.CombinedOutput(); err != nil {
			return fmt.Errorf("building %s: %w\n%s", module, err, output)
		}
		for name, program := range catalog {
			if module == kubernetesModule && program.module == module {
				if err := os.Symlink(module, filepath.Join(dir, "bin", name)); err != nil {
					return err
				}
			}
		}
		return nil
	})
}

// versionStamp gives Kubernetes its version. Unstamped it reports v0.0.0, which no chart accepts.
func versionStamp(file *modfile.File) string {
	var flags strings.Builder
	for _, require := range file.Require {
		if require.Mod.Path != "k8s.io/kubernetes" {
			continue
		}
		version := require.Mod.Version
		parts := strings.Split(strings.TrimPrefix(version, "v"), ".")
		for _, pkg := range []string{"k8s.io/component-base/version", "k8s.io/client-go/pkg/version"} {
			fmt.Fprintf(&flags, " -X %[1]s.gitVersion=%[2]s -X %[1]s.gitMajor=%[3]s -X %[1]s.gitMinor=%[4]s", pkg, version, parts[0], parts[1])
		}
	}
	return flags.String()
}
