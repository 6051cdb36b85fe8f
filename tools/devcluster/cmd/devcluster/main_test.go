package main

import (
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"shoal.dev/shared/testkit/programs"
	"shoal.dev/shared/testkit/workspace"
)

func TestUp(t *testing.T) {
	if testing.Short() {
		t.Skip("needs the embedded cluster")
	}
	devcluster, err := workspace.Build("devcluster")
	require.NoError(t, err)
	kubectl, err := programs.Path(t.Context(), "kubectl")
	require.NoError(t, err)
	dir := filepath.Join(t.TempDir(), "with space")
	kubeconfig := filepath.Join(dir, "kubeconfig")

	for args, complaint := range map[string]string{"down": "Usage", "up": "--dir", "up --dir=d --nodes=-1": "--nodes", "up --dir=d --nodes=100000": "--nodes"} {
		output, err := exec.Command(devcluster, strings.Fields(args)...).CombinedOutput()
		assert.Error(t, err, args)
		assert.Contains(t, string(output), complaint)
	}

	cmd := exec.CommandContext(t.Context(), devcluster, "up", "--dir", dir, "--nodes", "2")
	cmd.Stderr = t.Output()
	require.NoError(t, cmd.Start())
	require.Eventually(t, func() bool { _, err := os.Stat(kubeconfig); return err == nil }, 3*time.Minute, 50*time.Millisecond)
	nodes, err := exec.Command(kubectl, "--kubeconfig", kubeconfig, "--cache-dir", t.TempDir(),
		"get", "nodes", "--selector=node.kubernetes.io/worker,node-role.kubernetes.io/worker").CombinedOutput()
	require.NoError(t, err, string(nodes))
	assert.Equal(t, 2, strings.Count(string(nodes), " Ready "), string(nodes))
	assert.FileExists(t, filepath.Join(dir, "audit.log"))

	require.NoError(t, cmd.Process.Signal(syscall.SIGTERM))
	assert.NoError(t, cmd.Wait())
	assert.NoFileExists(t, kubeconfig)
}
