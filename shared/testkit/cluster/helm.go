package cluster

import (
	"context"
	"fmt"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"strings"

	"sigs.k8s.io/yaml"

	"shoal.dev/shared/testkit/programs"
	"shoal.dev/shared/testkit/workspace"
)

// Helm runs real Helm on this cluster and its release namespace, apart from the user's own Helm settings.
func (c *Cluster) Helm(ctx context.Context, args ...string) (string, error) {
	helm, err := programs.Path(ctx, "helm")
	if err != nil {
		return "", err
	}
	cmd := exec.CommandContext(ctx, helm, args...)
	cmd.Env = []string{
		"HOME=" + filepath.Join(c.Dir, "helm"), "KUBECONFIG=" + c.Kubeconfig, "HELM_NAMESPACE=" + c.Namespace,
		"HELM_QPS=1000", "HELM_BURST_LIMIT=1000",
	}
	var complaint strings.Builder
	cmd.Stderr = &complaint
	output, err := cmd.Output()
	if err != nil {
		err = fmt.Errorf("helm %s: %w\n%s", strings.Join(args, " "), err, &complaint)
	}
	return string(output), err
}

// Install installs or upgrades a chart as a release of its name, and waits until its services are ready.
// The chart is a name in charts/, or a folder's path. Each value is "key=value" as for --set, or a Helm flag such as "--values=FILE".
func (c *Cluster) Install(ctx context.Context, chart string, values ...string) error {
	dir, err := c.ChartDir(chart)
	if err != nil {
		return err
	}
	release := filepath.Base(dir)
	if err := c.buildCommands(release); err != nil {
		return err
	}
	args := []string{"upgrade", "--install", "--create-namespace", release, dir}
	for _, value := range values {
		if !strings.HasPrefix(value, "--") {
			value = "--set=" + value
		}
		args = append(args, value)
	}
	if _, err := c.Helm(ctx, args...); err != nil {
		return err
	}
	if err := c.AwaitCRDs(ctx); err != nil {
		return err
	}
	return c.awaitRelease(ctx, release)
}

// Uninstall removes a release, and waits until the pods of the service of that name are gone.
func (c *Cluster) Uninstall(ctx context.Context, release string) error {
	if _, err := c.Helm(ctx, "uninstall", release); err != nil {
		return err
	}
	return c.awaitNoPods(ctx, release)
}

// buildCommands builds a service's commands up front: a compile error then fails the install, and no pod's timeout pays for a build.
func (c *Cluster) buildCommands(service string) error {
	commands, _ := workspace.Commands() // Outside a checkout there are none.
	for name, dir := range commands {
		if filepath.Dir(dir) == filepath.Dir(commands[service]) {
			if _, err := c.binary(name); err != nil {
				return err
			}
		}
	}
	return nil
}

// ChartDir copies a chart, with the file:// dependencies that Helm wants inside it, into the cluster's folder.
// So tests never write into the checkout.
func (c *Cluster) ChartDir(chart string) (string, error) {
	if filepath.Base(chart) == chart {
		root, err := workspace.Root()
		if err != nil {
			return "", err
		}
		chart = filepath.Join(root, "charts", chart)
	}
	parent := filepath.Join(c.Dir, "helm")
	if err := os.MkdirAll(parent, 0o700); err != nil {
		return "", err
	}
	parent, err := os.MkdirTemp(parent, "chart")
	if err != nil {
		return "", err
	}
	return copyChart(chart, parent)
}

func copyChart(source, parent string) (string, error) {
	text, err := os.ReadFile(filepath.Join(source, "Chart.yaml"))
	if err != nil {
		return "", err
	}
	var chart struct {
		Name         string
		Dependencies []struct{ Repository string }
	}
	if err := yaml.Unmarshal(text, &chart); err != nil {
		return "", fmt.Errorf("%s: %w", source, err)
	}
	target := filepath.Join(parent, chart.Name)
	if err := os.CopyFS(target, withoutSubcharts{os.DirFS(source)}); err != nil {
		return "", err
	}
	for _, dependency := range chart.Dependencies {
		if path, local := strings.CutPrefix(dependency.Repository, "file://"); local {
			if _, err := copyChart(filepath.Join(source, path), filepath.Join(target, "charts")); err != nil {
				return "", err
			}
		}
	}
	return target, nil
}

// withoutSubcharts hides what `helm dependency build` has left in a chart, which may be stale.
type withoutSubcharts struct{ fs.FS }

func (f withoutSubcharts) ReadDir(name string) ([]fs.DirEntry, error) {
	if name == "charts" {
		return nil, nil
	}
	return fs.ReadDir(f.FS, name)
}
