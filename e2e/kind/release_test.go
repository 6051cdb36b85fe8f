//go:build kind

package kind_test

import (
	"flag"
	"fmt"
	"io"
	"log"
	"net"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/google/go-containerregistry/pkg/name"
	"github.com/google/go-containerregistry/pkg/registry"
	v1 "github.com/google/go-containerregistry/pkg/v1"
	"github.com/google/go-containerregistry/pkg/v1/remote"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"shoal.dev/e2e/kindcluster"
	"shoal.dev/shared/api/v1alpha1"
	"shoal.dev/tools/release/image"
	"shoal.dev/tools/workspace"
)

var testRelease = flag.Bool("release", false, "also test `make dist` of the last commit, which takes many minutes")

// TestRelease does what docs/install.md says, with nothing but the files of `make dist`.
func TestRelease(t *testing.T) {
	if !*testRelease {
		t.Skip("run it with ARGS=-release")
	}
	const older, newer = "1.0.0", "1.0.1"
	clone := t.TempDir()
	shell(t, clone, `git clone --quiet "file://$1" .`, cluster.Workspace.Root)
	repository := startRegistry(t) + "/shoal"
	files := map[string]string{}
	for _, version := range []string{older, newer} {
		files[version] = t.TempDir()
		shell(t, clone, `make dist VERSION="$1" PLATFORMS="$2" TOOL_PLATFORMS="$2" && mv dist/* "$3"`,
			version, "linux/"+kindcluster.Platform.Arch, files[version])
	}
	require.NoError(t, os.RemoveAll(clone))

	deploy := func(version string) {
		shell(t, files[version], `sha256sum --check --strict --quiet SHA256SUMS
			tar -xzf tools/kubectl-shoal-*.tar.gz
			./shoal-push -plain-http "$1" images/*.tar`, repository)
		cluster.Helm(t, "upgrade", "--install", "shoal", filepath.Join(files[version], "charts", "shoal-"+version+".tgz"),
			"--set=global.imageRegistry="+repository, "--create-namespace", "--take-ownership", "--wait")
	}
	cluster.Cleanup(t, func() { cluster.Helm(t, "uninstall", "shoal", "--wait", "--ignore-not-found") })
	deploy(older)
	rollOutGVisor(t, filepath.Join(files[older], "examples/runtime-rollout/gvisor.yaml"), gVisorForThisHost(t, repository+"/gvisor:"+older))
	sandbox := startSandbox(t, "survivor", cluster.Workers[0])
	assert.Contains(t, shell(t, files[older], `./kubectl-shoal status --kubeconfig "$1" || true`, cluster.Kubeconfig), gVisor)

	untouched := footprint(t)
	assertUntouched := func(running string) {
		t.Helper()
		if running != "" {
			awaitController(t, running)
		}
		assert.Equal(t, untouched, footprint(t))
		assertUndisturbed(t, sandbox)
	}
	deploy(newer)
	assertUntouched(newer)
	cluster.Helm(t, "rollback", "shoal", "--wait")
	assertUntouched(older)
	cluster.Helm(t, "uninstall", "shoal", "--wait")
	assertUntouched("")
	startSandbox(t, "without-shoal", cluster.Workers[1])
	deploy(newer)
	assertUntouched(newer)
}

// footprint is all that work on a node would change.
func footprint(t *testing.T) map[string]string {
	return onEachNode(t, func(t require.TestingT, node kindcluster.Node) string {
		object := cluster.NodeObject(t, node)
		return fmt.Sprintln(object.Labels, object.Annotations, containerdRun(t, node), containerdConfig(t, node), hostFiles(t, node))
	})
}

// awaitController waits until only this version of the controller runs, and has synced the rollout.
func awaitController(t *testing.T, version string) {
	kindcluster.Eventually(t, "only "+version+" runs", func(t *assert.CollectT) {
		assert.Equal(t, version, cluster.Kubectl(t, "get", "pods", "--namespace", kindcluster.Namespace,
			"--selector="+v1alpha1.ServiceLabel+"=runtime-rollout", `--output=jsonpath={..labels.app\.kubernetes\.io/version}`))
	})
	// A change that means nothing to the nodes, so that observedGeneration proves a sync.
	patchRollout(t, gVisor, "{strategy: {nodeTimeout: %dm}}", 10+getRollout(t, gVisor).Generation)
	awaitRollout(t, gVisor, v1alpha1.ConditionReady)
}

// startRegistry serves a registry where the nodes reach this machine, and has them accept it without TLS.
func startRegistry(t *testing.T) string {
	gateway := strings.Fields(cluster.Nodes[0].Shell(t, "ip -4 route show default"))[2]
	listener, err := net.Listen("tcp", net.JoinHostPort(gateway, "0"))
	require.NoError(t, err, "this test needs Docker on the same Linux host")
	server := httptest.NewUnstartedServer(registry.New(
		registry.WithBlobHandler(registry.NewDiskBlobHandler(t.TempDir())), registry.Logger(log.New(io.Discard, "", 0))))
	require.NoError(t, server.Listener.Close())
	server.Listener = listener
	server.Start()
	t.Cleanup(server.Close)

	host := listener.Addr().String()
	for _, node := range cluster.Workers {
		dir := "/etc/containerd/certs.d/" + host
		node.WriteFile(t, dir+"/hosts.toml", fmt.Sprintf("server = %q\n", server.URL))
		t.Cleanup(func() { node.Shell(t, `rm -r "$1"`, dir) })
	}
	return host
}

// gVisorForThisHost returns the released payload, with the files of E2E_GVISOR_DIR over it if that is set.
func gVisorForThisHost(t *testing.T, released string) string {
	override := kindcluster.GVisorOverride(t)
	if len(override) == 0 {
		return released
	}
	tag, err := name.NewTag(released, name.Insecure)
	require.NoError(t, err)
	stock, err := remote.Image(tag, remote.WithPlatform(v1.Platform{OS: "linux", Architecture: kindcluster.Platform.Arch}))
	require.NoError(t, err)
	patched, err := image.Append(stock, override)
	require.NoError(t, err)
	tag = tag.Tag("override")
	require.NoError(t, remote.Write(tag, patched))
	return tag.String()
}

// shell runs a script in a folder of this machine, with args as $1 and on.
func shell(t *testing.T, dir, script string, args ...string) string {
	t.Helper()
	out, err := workspace.Command{Dir: dir, Env: []string{"MAKEFLAGS="}}.Run(t.Context(), "bash", append([]string{"-euc", script, "bash"}, args...)...)
	require.NoError(t, err)
	return string(out)
}
