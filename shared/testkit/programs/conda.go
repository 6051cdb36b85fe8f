package programs

import (
	"context"
	"fmt"
	"os/exec"
	"strings"
)

func condaInstaller() string {
	for _, name := range []string{"micromamba", "conda"} {
		if path, err := exec.LookPath(name); err == nil {
			return path
		}
	}
	return ""
}

func fromConda(ctx context.Context, installer, spec string) (string, error) {
	name := strings.ReplaceAll(spec, "=", "-")
	return cached(name, "Installing "+name+" from conda-forge", func(dir string) error {
		cmd := exec.CommandContext(ctx, installer, "create", "--yes", "--quiet", "--prefix", dir,
			"--override-channels", "--channel", "conda-forge", spec)
		if output, err := cmd.CombinedOutput(); err != nil {
			return fmt.Errorf("%s: %w\n%s", cmd, err, output)
		}
		return nil
	})
}
