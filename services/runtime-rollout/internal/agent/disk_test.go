package agent

import (
	"os"
	"strings"
	"syscall"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"shoal.dev/services/runtime-rollout/internal/job"
	"shoal.dev/shared/testkit/simhost"
)

// mount needs root, and best a mount namespace: SHOAL_MOUNT=1 unshare --mount go test.
func mount(t *testing.T, dir string, flags uintptr, options string) {
	if os.Getenv("SHOAL_MOUNT") == "" {
		t.Skip("SHOAL_MOUNT is not set")
	}
	require.NoError(t, syscall.Mount("tmpfs", dir, "tmpfs", flags, options))
	t.Cleanup(func() { assert.NoError(t, syscall.Unmount(dir, syscall.MNT_DETACH)) })
}

func (n *node) fillDisk() {
	require.ErrorIs(n.t, os.WriteFile(n.Path("/var/lib/filler"), make([]byte, 8<<20), 0o600), syscall.ENOSPC)
}

func TestAFullDiskKeepsTheOldVersion(t *testing.T) {
	n := newNode(t, simhost.Options{}, nil, "size=4m")
	n.do(n.order(job.Install, "r1"))
	n.fillDisk()
	assert.Contains(t, n.expect(n.order(job.Install, "r2"), job.Unfit, "NoSpace").Message, "0 MiB free")
	assert.Equal(t, []string{"r1"}, n.revisions("gvisor"))
	assert.False(t, n.restarts(n.order(job.Install, "r1")))
}

func TestAnUninstallMakesRoomOnAFullDisk(t *testing.T) {
	n := newNode(t, simhost.Options{}, nil, "size=6m")
	stock := n.read(config)
	write(t, n.agent.Bundle+"/kernel", strings.Repeat("x", 2<<20))
	n.do(n.order(job.Install, "r1"))
	n.fillDisk()
	n.SetSandboxes(simhost.Sandbox{ID: "a", Handler: "runsc"})
	n.expect(n.order(job.Uninstall, ""), job.Busy, "SandboxesRunning")
	assert.FileExists(t, n.Path("/opt/shoal/gvisor/r1/kernel"))
	n.SetSandboxes()
	n.do(n.order(job.Uninstall, ""))
	assert.Equal(t, stock, n.read(config))
	assert.NoDirExists(t, n.Path("/opt/shoal"))
}

func TestTheGuardRestoresOnAFullDisk(t *testing.T) {
	n := newNode(t, simhost.Options{StartTimeout: patience}, map[string]string{config: "version = 3\n" + strings.Repeat("# padding\n", 1000)}, "size=4m")
	stock := n.read(config)
	write(t, n.agent.Bundle+"/"+shim, hangingShim)
	agent, _ := n.spawn(n.order(job.Install, "r1"))
	n.eventually(func() bool { return !n.Running() }, "the runtime stops")
	n.fillDisk()
	kill(agent)
	n.awaitGuard()
	assert.Equal(t, stock, n.read(config))
}

func TestReadOnlyFolders(t *testing.T) {
	n := newNode(t, simhost.Options{}, nil)
	mount(t, n.Path("/opt"), syscall.MS_RDONLY, "")
	n.do(n.order(job.Install, "r1"))
	assert.Contains(t, n.read(config), "/var/lib/shoal/gvisor/r1/")
	n.do(n.order(job.Uninstall, ""))
	assert.NoDirExists(t, n.Path("/var/lib/shoal"))

	mount(t, n.Path("/var/lib"), syscall.MS_NOEXEC, "")
	n.expect(n.order(job.Check, "r1"), job.Unfit, "NoExec")
	mount(t, n.Path("/etc/containerd"), syscall.MS_RDONLY, "")
	assert.Contains(t, n.expect(n.order(job.Install, "r1"), job.Unfit, "ReadOnly").Message, config)
}
