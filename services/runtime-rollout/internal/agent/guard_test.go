package agent

import (
	"flag"
	"os"
	"os/exec"
	"strings"
	"sync"
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"pgregory.net/rapid"

	"shoal.dev/services/runtime-rollout/internal/cri"
	"shoal.dev/services/runtime-rollout/internal/guard"
	"shoal.dev/services/runtime-rollout/internal/host"
	"shoal.dev/services/runtime-rollout/internal/job"
	"shoal.dev/services/runtime-rollout/internal/tomledit"
	"shoal.dev/services/runtime-rollout/internal/tomledit/configgen"
	"shoal.dev/shared/testkit/simhost"
)

func TestAShimThatStopsContainerdIsUndone(t *testing.T) {
	t.Parallel()
	n := newNode(t, simhost.Options{StartTimeout: 5 * time.Second}, nil)
	n.do(n.order(job.Install, "r1"))
	installed := n.tree()
	write(t, n.agent.Bundle+"/"+shim, hangingShim)
	assert.Contains(t, n.expect(n.order(job.Install, "r2"), job.Undone, "RuntimeDidNotStart").Message, "up with its old config")
	assert.Equal(t, installed, n.tree())
	assert.Equal(t, []string{"runc", "runsc"}, n.Handlers())
}

func TestARuntimeThatDoesNotComeBackIsBroken(t *testing.T) {
	n := newNode(t, simhost.Options{}, nil)
	latent := strings.Replace(n.read(config), `name = "runc"`, `name = "typo"`, 1)
	write(t, n.Path(config), latent)
	n.expect(n.order(job.Install, "r1"), job.Broken, "RestoreFailed")
	n.eventually(func() bool { return len(n.Units()) == 0 }, "the guard gives up too")
	assert.Equal(t, latent, n.read(config))
	assert.NoDirExists(t, n.Path("/opt/shoal/.guard"))
}

// stuck returns a node whose agent waits for a runtime that won't start.
func stuck(t *testing.T) (n *node, agent *exec.Cmd, stock string) {
	n = newNode(t, simhost.Options{StartTimeout: patience}, nil)
	stock = n.read(config)
	write(t, n.agent.Bundle+"/"+shim, hangingShim)
	agent, _ = n.spawn(n.order(job.Install, "r1"))
	n.eventually(func() bool { return !n.Running() }, "the runtime stops")
	return n, agent, stock
}

func kill(process *exec.Cmd) {
	_ = process.Process.Kill()
	_ = process.Wait()
}

func TestTheGuardRestoresAfterAKill(t *testing.T) {
	n, agent, stock := stuck(t)
	spare, err := os.Stat(n.Path(host.Scratch(config, "saved")))
	require.NoError(t, err)
	kill(agent)
	n.awaitGuard()
	assert.Equal(t, stock, n.read(config))
	restored, err := os.Stat(n.Path(config))
	require.NoError(t, err)
	assert.True(t, os.SameFile(spare, restored), "a rename, which takes no space")
	assert.NoFileExists(t, n.Path("/etc/systemd/system/shoal-guard.service"))
}

// cutPower ends the agent and the guard at once, and returns a function that powers the node on again.
func (n *node) cutPower(agent *exec.Cmd) (powerOn func()) {
	_ = agent.Process.Signal(syscall.SIGSTOP)
	n.Close()
	kill(agent)
	return func() {
		var err error
		_, version, _ := strings.Cut(n.RuntimeVersion(), "://")
		n.Host, err = simhost.Start(n.agent.HostRoot, simhost.Options{Version: version, NoConfig: true, StartTimeout: 3 * time.Second})
		require.NoError(n.t, err)
		n.t.Cleanup(n.Close)
	}
}

func TestTheGuardRestoresAfterAPowerCut(t *testing.T) {
	t.Parallel()
	n, agent, stock := stuck(t)
	powerOn := n.cutPower(agent)
	require.NotEqual(t, stock, n.read(config))
	powerOn()
	n.awaitGuard()
	assert.Equal(t, stock, n.read(config))
}

func TestALaterRunRestoresWhenTheGuardCannot(t *testing.T) {
	t.Parallel()
	n, agent, stock := stuck(t)
	powerOn := n.cutPower(agent)
	require.NoError(t, os.Remove(n.Path("/etc/systemd/system/shoal-guard.service")))
	powerOn()
	require.False(t, n.Running())
	n.do(n.order(job.Uninstall, ""))
	assert.Equal(t, stock, n.read(config))
	assert.True(t, n.Running())
	assert.NoDirExists(t, n.Path("/opt/shoal"))
}

func TestTheGuardKillsAnAgentThatHangs(t *testing.T) {
	t.Parallel()
	n := newNode(t, simhost.Options{}, nil)
	original := n.tree()
	output, err := exec.CommandContext(t.Context(), "/bin/sh", n.agent.Program, "hang", n.agent.HostRoot).Output()
	require.EqualError(t, err, "signal: killed")
	require.Equal(t, "<nil>\n", string(output), "the edit was made")
	n.awaitGuard()
	assert.Equal(t, original, n.tree())
}

func TestARestoreThatFailsLeavesAWorkingRuntimeAlone(t *testing.T) {
	n := newNode(t, simhost.Options{}, nil)
	stock := n.read(config)
	root, err := host.Open(n.agent.HostRoot)
	require.NoError(t, err)
	defer root.Close()
	unlock, err := root.TryLock()
	require.NoError(t, err)
	defer unlock()
	runtime := cri.Runtime{Root: root, Unit: "containerd.service", Socket: "/run/containerd/containerd.sock", StartTimeout: patience}
	armed, err := guard.Arm(t.Context(), root.Home(), n.agent.Program, runtime, []string{config})
	require.NoError(t, err)
	require.NoError(t, os.RemoveAll(n.Path("/etc/containerd")))
	write(t, n.Path("/etc/containerd"), "a file in the folder's place")
	_, err = armed.Undo(t.Context())
	require.ErrorContains(t, err, "can't be restored")
	assert.Zero(t, n.Restarts())

	require.NoError(t, os.Remove(n.Path("/etc/containerd")))
	_, err = armed.Undo(t.Context())
	require.NoError(t, err)
	assert.Equal(t, stock, n.read(config))
	assert.Equal(t, 1, n.Restarts())
}

func TestAnEditMadeWhileTheAgentPreparesSurvives(t *testing.T) {
	n := newNode(t, simhost.Options{}, nil)
	stock := n.read(config)
	program, err := os.ReadFile(n.agent.Program)
	require.NoError(t, err)
	// The guard starts after the plan is made, and before the config is written.
	write(t, n.agent.Program, strings.Replace(string(program), "\n", "\necho '[debug]' >> ."+config+"\n", 1))
	n.do(n.order(job.Install, "r1"))
	write(t, n.agent.Program, string(program))
	n.do(n.order(job.Uninstall, ""))
	assert.Equal(t, stock+"[debug]\n", n.read(config))
}

func TestSIGTERMLetsAChangeFinish(t *testing.T) {
	n := newNode(t, simhost.Options{}, nil)
	started := make(chan *exec.Cmd, 1)
	terminate := sync.OnceFunc(func() { _ = (<-started).Process.Signal(syscall.SIGTERM) })
	n.onChange.Store(&terminate)
	agent, report := n.spawn(n.order(job.Install, "r1"))
	started <- agent
	assert.Equal(t, job.Report{Result: job.Done}, report())
	assert.Contains(t, n.Handlers(), "runsc")
}

// Each case costs 40 agents and their guards; the distro package runs many more on the edit alone.
func TestTwentyCyclesWithInterruptions(t *testing.T) {
	for name, value := range map[string]string{"rapid.checks": "2", "rapid.seed": "1", "rapid.shrinktime": "1s", "rapid.nofailfile": "true"} {
		if setting := flag.Lookup(name); setting.Value.String() == setting.DefValue {
			require.NoError(t, setting.Value.Set(value))
		}
	}
	rapid.Check(t, func(r *rapid.T) {
		sample := configgen.Config().Draw(r, "config")
		n := newNode(t, simhost.Options{Version: sample.Containerd}, map[string]string{config: sample.Text})
		original, handlers, file := n.tree(), n.Handlers(), n.ConfigFile()
		stop := make(chan struct{})
		var reader sync.WaitGroup
		defer reader.Wait()
		defer close(stop)
		reader.Go(func() {
			for tick := time.Tick(time.Millisecond); ; <-tick {
				text, readErr := os.ReadFile(file)
				_, err := tomledit.Parse(string(text))
				select {
				case <-stop:
					return
				default:
					if !assert.NoError(t, err) || !assert.NoError(t, readErr) {
						return
					}
				}
			}
		})
		for range 20 {
			for _, action := range []job.Action{job.Install, job.Uninstall} {
				order := n.order(action, rapid.SampledFrom([]string{"r1", "r2"}).Draw(r, "revision"))
				n.interrupt(order, rapid.SampledFrom([]string{"kill", "terminate", "power"}).Draw(r, "how"), rapid.IntRange(0, 5).Draw(r, "when"))
				if rapid.Bool().Draw(r, "wait for the guard") {
					n.awaitGuard()
					assert.Subset(t, n.Handlers(), handlers)
				}
				n.do(order)
				assert.Equal(t, action == job.Install, len(n.Handlers()) > len(handlers))
			}
			require.Equal(t, original, n.tree())
		}
	})
}

// interrupt stops an agent once it has reached a milestone, or has ended.
func (n *node) interrupt(order job.Order, how string, milestone int) {
	before, restarts := n.read(config), n.Restarts()
	exists := func(name string) func() bool {
		return func() bool { _, err := os.Stat(n.Path(name)); return err == nil }
	}
	reached := []func() bool{
		exists("/run/shoal.lock"), exists("/opt/shoal/.guard"), exists("/etc/systemd/system/shoal-guard.service"),
		func() bool { return n.read(config) != before },
		func() bool { return n.Restarts() > restarts },
		exists("/opt/shoal/.guard/finished.json"),
	}[milestone]
	_ = os.Remove(n.agent.Program + ".report")
	agent, _ := n.spawn(order)
	require.Eventually(n.t, func() bool {
		_, err := os.Stat(n.agent.Program + ".report")
		return err == nil || reached()
	}, patience, 200*time.Microsecond)
	switch how {
	case "kill":
		kill(agent)
	case "terminate":
		_ = agent.Process.Signal(syscall.SIGTERM)
		_ = agent.Wait()
	default:
		n.cutPower(agent)()
	}
}
