package agent

import (
	"context"
	"encoding/json"
	"fmt"
	"io"
	"io/fs"
	"log/slog"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"shoal.dev/services/runtime-rollout/internal/cri"
	"shoal.dev/services/runtime-rollout/internal/guard"
	"shoal.dev/services/runtime-rollout/internal/host"
	"shoal.dev/services/runtime-rollout/internal/job"
	"shoal.dev/services/runtime-rollout/internal/systemd"
	"shoal.dev/shared/api/v1alpha1"
	"shoal.dev/shared/testkit/simhost"
)

const (
	patience    = 2 * time.Minute
	config      = "/etc/containerd/config.toml"
	shim        = "containerd-shim-runsc-v1"
	goodShim    = "#!/bin/sh\nexit 0\n"
	hangingShim = "#!/bin/sh\nexec sleep 600\n"
)

// TestMain also plays the agent's binary, a payload's systemctl, and an agent that hangs.
func TestMain(m *testing.M) {
	program := os.Getenv("SHOAL_TEST_PROGRAM")
	switch {
	case program == "":
		slog.SetDefault(slog.New(slog.DiscardHandler))
		os.Exit(m.Run())
	case os.Args[1] == "restart":
		root, _ := host.Open(os.Args[2])
		fmt.Println(systemd.Manager{Root: root}.Restart(context.Background(), "containerd.service", patience))
	case os.Args[1] == "hang":
		root, _ := host.Open(os.Args[2])
		unlock, _ := root.TryLock()
		runtime := cri.Runtime{Root: root, Unit: "containerd.service", Socket: "/run/containerd/containerd.sock", StartTimeout: 2 * time.Second}
		if _, err := guard.Arm(context.Background(), root.Home(), program, runtime, []string{config}); err == nil {
			fmt.Println(root.WriteFile(config, []byte("half an edit"), 0o644))
			time.Sleep(time.Hour)
			unlock()
		}
	default:
		os.Exit(Main(program, os.Args[1:]))
	}
}

// node is a simulated node, with a payload image beside it.
type node struct {
	*simhost.Host
	t        *testing.T
	agent    Agent
	onChange atomic.Pointer[func()]
}

// newNode puts the node on a disk of its own if it is given mount options.
func newNode(t *testing.T, options simhost.Options, files map[string]string, disk ...string) *node {
	t.Helper()
	dir := t.TempDir()
	// The root is too long for a socket's path, as in a deep checkout.
	root := filepath.Join(dir, strings.Repeat("long", 30))
	if len(disk) > 0 {
		require.NoError(t, os.Mkdir(root, 0o755))
		mount(t, root, 0, disk[0])
	}
	for name, text := range files {
		write(t, filepath.Join(root, name), text)
	}
	n := &node{t: t, agent: Agent{
		HostRoot: root, PayloadRoot: "/", Bundle: dir + "/bundle", Program: dir + "/agent", Output: io.Discard,
		Env: []string{"PATH=" + os.Getenv("PATH"), "HOST=" + root, "AGENT=" + dir + "/agent", "NODE_NAME=worker"},
	}}
	self, err := os.Executable()
	require.NoError(t, err)
	write(t, n.agent.Program, fmt.Sprintf("#!/bin/sh\nSHOAL_TEST_PROGRAM=$0 exec %q \"$@\"\n", self))
	for _, name := range []string{shim, "containerd-shim-kata-v2", "runsc"} {
		write(t, n.agent.Bundle+"/"+name, goodShim)
	}
	options.OnChange = func() {
		if react := n.onChange.Load(); react != nil {
			(*react)()
		}
	}
	n.Host, err = simhost.Start(root, options)
	require.NoError(t, err)
	t.Cleanup(n.Close)
	require.NoError(t, n.Fault())
	return n
}

func write(t require.TestingT, name, text string) {
	require.NoError(t, os.MkdirAll(filepath.Dir(name), 0o755))
	require.NoError(t, os.WriteFile(name, []byte(text), 0o755))
}

func (n *node) read(name string) string {
	text, err := os.ReadFile(n.Path(name))
	require.NoError(n.t, err)
	return string(text)
}

// tree describes every file of the node but those in /run, which a reboot clears.
func (n *node) tree() map[string]string {
	tree := map[string]string{}
	_ = filepath.WalkDir(n.agent.HostRoot, func(name string, entry fs.DirEntry, _ error) error {
		relative := strings.TrimPrefix(name, n.agent.HostRoot)
		if info, err := entry.Info(); err == nil && (!strings.HasPrefix(relative, "/run/") || strings.Contains(relative, "shoal")) {
			target, _ := os.Readlink(name)
			text, _ := os.ReadFile(name)
			tree[relative] = info.Mode().String() + " " + target + string(text)
		}
		return nil
	})
	return tree
}

func (n *node) revisions(rollout string) []string {
	names, _ := filepath.Glob(n.Path("/opt/shoal/"+rollout) + "/[^.]*")
	for i := range names {
		names[i] = filepath.Base(names[i])
	}
	return names
}

func (n *node) order(action job.Action, revision string, handlers ...v1alpha1.Handler) job.Order {
	if handlers == nil {
		handlers = []v1alpha1.Handler{{Name: "runsc", Shim: shim, Binary: "runsc"}}
	}
	return job.Order{Action: action, Rollout: "gvisor", Revision: revision, Runtime: n.RuntimeVersion(), Handlers: handlers}
}

// expect runs an order, and checks its result and reason.
func (n *node) expect(order job.Order, result job.Result, reason string) job.Report {
	n.t.Helper()
	report := n.agent.Run(n.t.Context(), order)
	require.Equal(n.t, string(result)+reason, string(report.Result)+report.Reason, report.Message)
	return report
}

func (n *node) do(order job.Order) {
	n.t.Helper()
	n.expect(order, job.Done, "")
}

// restarts does an order, and says whether the runtime was restarted for it.
func (n *node) restarts(order job.Order) bool {
	n.t.Helper()
	before := n.Restarts()
	n.do(order)
	return n.Restarts() > before
}

// spawn runs an order in a process of its own, as a pod does.
func (n *node) spawn(order job.Order) (process *exec.Cmd, report func() job.Report) {
	n.t.Helper()
	encoded, err := json.Marshal(order)
	require.NoError(n.t, err)
	file := n.agent.Program + ".report"
	process = exec.CommandContext(n.t.Context(), "/bin/sh", n.agent.Program, "run", "--host-root="+n.agent.HostRoot, "--bundle="+n.agent.Bundle, "--payload-root=/", "--report="+file)
	process.Env = append([]string{job.OrderVariable + "=" + string(encoded)}, n.agent.Env...)
	require.NoError(n.t, process.Start())
	return process, func() (report job.Report) {
		failure := process.Wait()
		text, err := os.ReadFile(file)
		require.NoError(n.t, err)
		require.NoError(n.t, json.Unmarshal(text, &report))
		assert.Equal(n.t, report.Result == job.Done, failure == nil, "the exit code")
		return report
	}
}

func (n *node) eventually(condition func() bool, what string) {
	n.t.Helper()
	require.Eventually(n.t, condition, patience, 10*time.Millisecond, what)
}

func (n *node) awaitGuard() {
	n.t.Helper()
	n.eventually(func() bool { return len(n.Units()) == 0 && n.Running() }, "the guard ends and the runtime runs")
}
