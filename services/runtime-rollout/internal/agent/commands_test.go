package agent

import (
	"bytes"
	"encoding/json"
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"strings"
	"sync/atomic"
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"shoal.dev/services/runtime-rollout/internal/job"
	"shoal.dev/shared/api/v1alpha1"
	"shoal.dev/shared/testkit/simhost"
)

// The payloads here are stand-ins that take the steps of kata-deploy's generations.
const (
	prelude = `set -e; config=$HOST/etc/containerd/config.toml
restart() { sh "$AGENT" restart "$HOST"; }
label() { echo "$1" > "$AGENT.label"; }
add() { printf '[plugins."io.containerd.grpc.v1.cri".containerd.runtimes.%s]\nruntime_type = "io.containerd.kata.v2"\n' "$1"; }
trap 'touch "$HOST/uninstalled-on-sigterm"' TERM
`
	scriptInstall = `[ -f $config.bak ] || cp -p $config $config.bak; add kata >> $config; add kata-extra >> $config; restart; label true; sleep infinity`
	scriptCleanup = `mv $config.bak $config; label cleanup; sleep 1; touch "$AGENT.removed"; sleep infinity`
)

// newPayloadNode serves the node's label as the API server would, after one outage.
func newPayloadNode(t *testing.T) *node {
	t.Parallel()
	n := newNode(t, simhost.Options{Version: "1.7.28"}, nil)
	var requests atomic.Int32
	api := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		assert.Equal(t, "/api/v1/nodes?fieldSelector=metadata.name%3Dworker&watch=true", r.URL.String())
		if requests.Add(1) == 1 {
			w.WriteHeader(http.StatusServiceUnavailable)
			return
		}
		w.Header().Set("Content-Type", "application/json")
		for tick := time.Tick(50 * time.Millisecond); r.Context().Err() == nil; <-tick {
			value, _ := os.ReadFile(n.agent.Program + ".label")
			_ = json.NewEncoder(w).Encode(map[string]any{"type": "MODIFIED", "object": metav1.PartialObjectMetadata{
				TypeMeta:   metav1.TypeMeta{APIVersion: "meta.k8s.io/v1", Kind: "PartialObjectMetadata"},
				ObjectMeta: metav1.ObjectMeta{Name: "worker", Labels: map[string]string{"kata": strings.TrimSpace(string(value))}},
			}})
			_ = http.NewResponseController(w).Flush()
		}
	}))
	t.Cleanup(api.Close)
	kubeconfig := n.agent.Program + ".kubeconfig"
	write(t, kubeconfig, fmt.Sprintf("{current-context: c, contexts: [{name: c, context: {cluster: c}}], clusters: [{name: c, cluster: {server: %q}}]}", api.URL))
	n.agent.Env = append(n.agent.Env, "KUBECONFIG="+kubeconfig)
	return n
}

func (n *node) stage(action job.Action, script, doneLabel string) job.Order {
	command := v1alpha1.Command{Command: []string{"sh", "-c", prelude + script}}
	if doneLabel != "" {
		command.DoneLabels = map[string]string{"kata": doneLabel, "older-spelling": "true"}
	}
	order := n.order(action, "r1", v1alpha1.Handler{Name: "kata"})
	order.Rollout, order.Stage = "kata", &job.Stage{Run: []v1alpha1.Command{command}, Last: true}
	return order
}

func TestAScriptThatLabelsAndSleeps(t *testing.T) {
	n := newPayloadNode(t)
	original := n.tree()
	assert.True(t, n.restarts(n.stage(job.Install, scriptInstall, "true")))
	assert.Equal(t, []string{"kata", "kata-extra", "runc"}, n.Handlers())
	assert.Equal(t, 1, n.Restarts(), "the payload's own restart is enough")

	n.SetSandboxes(simhost.Sandbox{ID: "a", Handler: "kata-extra"})
	n.do(n.stage(job.Check, "exit 1", ""))
	n.expect(n.stage(job.Install, "exit 1", ""), job.Busy, "SandboxesRunning")
	n.expect(n.stage(job.Uninstall, "exit 1", ""), job.Busy, "SandboxesRunning")
	n.SetSandboxes()

	n.do(n.stage(job.Uninstall, scriptCleanup, "cleanup"))
	assert.FileExists(t, n.agent.Program+".removed", "the label came before the work was done")
	assert.Equal(t, []string{"runc"}, n.Handlers())
	assert.Equal(t, original, n.tree())
}

func TestABinaryThatLingersAndCleansUpWithNoLabel(t *testing.T) {
	n := newPayloadNode(t)
	original := n.tree()
	n.do(n.stage(job.Install, `cp -p $config $config.bak; add kata >> $config; restart; mkfifo "$AGENT.never"; label true; read x < "$AGENT.never"`, "true"))
	n.do(n.stage(job.Uninstall, `mv $config.bak $config; restart`, "cleanup"))
	assert.Equal(t, original, n.tree())
	assert.Equal(t, 2, n.Restarts())
}

func TestStagesThatRunToTheirExit(t *testing.T) {
	n := newPayloadNode(t)
	artifacts := n.stage(job.Install, `[ "$CONTAINER_RUNTIME_VERSION" = containerd://1.7.28 ]`, "")
	artifacts.Stage.Last = false
	assert.False(t, n.restarts(artifacts))
	assert.True(t, n.restarts(n.stage(job.Install, `add kata >> $config`, "")))
	n.do(n.stage(job.Probe, "exit 1", ""))
	n.expect(n.stage(job.Uninstall, `true`, ""), job.Undone, "HandlerStillServed")
}

func TestAStaleBackupLosesNoSetting(t *testing.T) {
	n := newPayloadNode(t)
	stock := n.read(config)
	n.do(n.stage(job.Install, scriptInstall, "true"))
	const later = "[debug]\nlevel = 'warn' # mine\n"
	write(t, n.Path(config), n.read(config)+later)
	n.do(n.order(job.Install, "r1"))
	n.do(n.stage(job.Uninstall, scriptCleanup, "cleanup"))
	assert.Equal(t, []string{"runc", "runsc"}, n.Handlers())
	n.do(n.order(job.Uninstall, ""))
	assert.Equal(t, stock+later, n.read(config))
}

func TestAFailedPayloadIsUndone(t *testing.T) {
	for name, test := range map[string]struct{ script, label, reason, saying string }{
		"it fails":                        {`rm -r $HOST/etc/containerd; mkdir -p $HOST/etc/containerd/conf.d/x; echo no space >&2; exit 3`, "", "CommandFailed", "exit status 3; its last output: no space"},
		"it waits for a dead runtime":     {`echo '[' >> $config; restart; sleep infinity`, "true", "RuntimeDidNotStart", "containerd.service"},
		"it breaks only the CRI plugin":   {`add kata >> $config; echo 'base_runtime_spec = "/gone"' >> $config`, "", "RuntimeDidNotStart", "CRI plugin"},
		"it spoils the config at its end": {`add kata >> $config; restart; echo '[' >> $config`, "", "RuntimeDidNotStart", "doesn't parse"},
		"it adds no handler":              {`echo '# nothing' >> $config`, "", "HandlerNotServed", "kata"},
		"it drops runc":                   {`sed -i s/runc/kata/ $config`, "", "HandlerLost", "runc"},
		"it sets no label":                {`add kata >> $config`, "true", "NoDoneLabel", "label"},
	} {
		t.Run(name, func(t *testing.T) {
			n := newPayloadNode(t)
			original := n.tree()
			assert.Contains(t, n.expect(n.stage(job.Install, test.script, test.label), job.Undone, test.reason).Message, test.saying)
			assert.Equal(t, original, n.tree())
			assert.Equal(t, []string{"runc"}, n.Handlers())
		})
	}
}

// The next stage's guard would save this config as the good one.
func TestAnEarlyStageCannotLeaveABadConfigBehind(t *testing.T) {
	n := newPayloadNode(t)
	original := n.tree()
	early := n.stage(job.Install, `add kata >> $config; echo 'base_runtime_spec = "/gone"' >> $config`, "")
	early.Stage.Last = false
	n.expect(early, job.Undone, "RuntimeDidNotStart")
	assert.Equal(t, original, n.tree())
	assert.True(t, n.Running())
}

func TestAMissingCommandIsAFailure(t *testing.T) {
	n := newPayloadNode(t)
	n.agent.PayloadRoot = n.agent.Bundle
	assert.Contains(t, n.expect(n.stage(job.Install, "true", ""), job.Undone, "CommandNotFound").Message, "sh")
	assert.Zero(t, n.Restarts())
}

func TestSecretsAreMasked(t *testing.T) {
	n := newPayloadNode(t)
	var log bytes.Buffer
	n.agent.Output = &log
	n.agent.Env = append(n.agent.Env, "SHOAL_SECRET_ENV=A,B", "A=hunter2", "B=hunter2-and-more\nsecond-line")
	report := n.expect(n.stage(job.Install, `seq 1000; printf hun; sleep 0.1; echo "ter2 $B"; printf "$A"; exit 1`, ""), job.Undone, "CommandFailed")
	assert.Regexp(t, `1000 \*\*\* \*\*\* \*\*\* \*\*\*$`, report.Message)
	assert.Regexp(t, `1000\n\*\*\* \*\*\*\n\*\*\*\n\*\*\*$`, log.String())
}

func TestSIGTERMNeverReachesThePayload(t *testing.T) {
	n := newPayloadNode(t)
	original, stock := n.tree(), n.read(config)
	agent, report := n.spawn(n.stage(job.Install, `add kata >> $config; sleep 600 & wait`, ""))
	n.eventually(func() bool { return n.read(config) != stock }, "the payload begins")
	require.NoError(t, agent.Process.Signal(syscall.SIGTERM))
	assert.Equal(t, "Interrupted", report().Reason)
	assert.Equal(t, original, n.tree())
}
