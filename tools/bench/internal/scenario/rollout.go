package scenario

import (
	"context"
	"fmt"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"shoal.dev/shared/api/v1alpha1"
	"shoal.dev/shared/testkit/cluster"
	"shoal.dev/tools/bench/internal/measure"
)

const rolloutService = "runtime-rollout"

var rollout = Scenario{
	Name:  "rollout",
	About: "a RuntimeRollout is installed and deleted at 3, 100, 1,000 and 5,000 nodes",
	Run: func(ctx context.Context, b *measure.Bench) error {
		var runs []rolloutRun
		for _, nodes := range b.Sizes(3, 100, 1000, 5000) {
			run := rolloutRun{nodes: nodes}
			if err := b.OnCluster(ctx, nodes, []string{rolloutService}, func(c *cluster.Cluster) error { return run.measure(ctx, b, c) }); err != nil {
				return err
			}
			runs = append(runs, run)
		}
		b.Printf("\n")
		for i, run := range runs {
			run.judge(b)
			// Below this, fixed costs hide those for each node.
			if i > 0 && runs[i-1].nodes >= 100 {
				run.judgeGrowth(b, runs[i-1])
			}
		}
		return nil
	},
}

type rolloutRun struct {
	nodes              int
	idleMiB            float64
	install, unrelated measure.Result
}

// installRollout creates a rollout with the default strategy, and waits until all the nodes are verified.
func installRollout(ctx context.Context, c *cluster.Cluster, nodes int) (*v1alpha1.RuntimeRollout, error) {
	created, err := cluster.Create(ctx, c, &v1alpha1.RuntimeRollout{
		ObjectMeta: metav1.ObjectMeta{Name: "gvisor"},
		Spec: v1alpha1.RuntimeRolloutSpec{
			Runtime: v1alpha1.Runtime{
				Payload:  &v1alpha1.Payload{Image: "registry.example.com/gvisor:1"},
				Handlers: []v1alpha1.Handler{{Name: "runsc", Shim: "containerd-shim-runsc-v1"}},
			},
			RuntimeClasses: []v1alpha1.RuntimeClass{{Name: "gvisor", Handler: "runsc"}},
		},
	})
	if err != nil {
		return nil, err
	}
	return cluster.Wait(ctx, c, created.Name, func(r *v1alpha1.RuntimeRollout) bool {
		return cluster.IsReady(r) && int(r.Status.Nodes.Updated) == nodes
	})
}

func (r *rolloutRun) measure(ctx context.Context, b *measure.Bench, c *cluster.Cluster) error {
	subject, err := measure.Services(ctx, c, rolloutService)
	if err != nil {
		return err
	}
	if err := c.AwaitQuiet(ctx, 2*time.Second, subject.Users...); err != nil {
		return err
	}
	if r.idleMiB, err = subject.MiB(); err != nil {
		return err
	}
	phase := func(name string, action func() error) (measure.Result, error) {
		return b.Phase(ctx, c, subject, fmt.Sprintf("%d nodes, %s", r.nodes, name), action)
	}
	var installed *v1alpha1.RuntimeRollout
	if r.install, err = phase("install", func() (err error) {
		installed, err = installRollout(ctx, c, r.nodes)
		return err
	}); err != nil {
		return err
	}
	if r.unrelated, err = phase("unrelated node updates", func() error {
		return measure.InParallel(ctx, min(r.nodes, 100), func(ctx context.Context, i int) error {
			_, err := cluster.Edit(ctx, c, fmt.Sprintf("node-%d", i+1), func(node *corev1.Node) {
				node.Status.Conditions[0].LastHeartbeatTime = metav1.Now()
				node.Status.Images = node.Status.Images[1:]
			}, "status")
			return err
		})
	}); err != nil {
		return err
	}
	_, err = phase("deletion", func() error {
		if err := c.Delete(ctx, installed); err != nil {
			return err
		}
		return cluster.WaitGone[*v1alpha1.RuntimeRollout](ctx, c, installed.Name)
	})
	return err
}

func (r *rolloutRun) judge(b *measure.Bench) {
	at := fmt.Sprintf("at %d nodes, ", r.nodes)
	writes := r.install.Requests.Writes()
	toNodes, toPods, pods := len(writes.To("nodes")), len(writes.To("pods")), len(writes.To("pods").Verb("create"))
	b.Target(toNodes <= 2*r.nodes, at+"at most 2 writes for each node", "%d writes", toNodes)
	b.Target(toPods <= 2*pods, at+"at most 2 writes for each node pod", "%d writes for %d pods", toPods, pods)
	needless := len(r.unrelated.Requests.Writes())
	b.Target(needless == 0, at+"no write for an unrelated node update", "%d writes", needless)
	if r.nodes <= 3 {
		b.Target(r.idleMiB <= 10, at+"at most 10 MiB idle", "%.1f MiB", r.idleMiB)
	}
	if r.nodes == 1000 {
		b.Target(r.install.PeakMiB <= 20, at+"at most 20 MiB", "%.1f MiB settled, %.1f MiB peak", r.install.SettledMiB, r.install.PeakMiB)
	}
}

// judgeGrowth takes "linear" to mean that a node costs at most half as much again as in the smaller run.
func (r *rolloutRun) judgeGrowth(b *measure.Bench, smaller rolloutRun) {
	linear := func(what, unit string, total func(measure.Result) float64) {
		before, after := total(smaller.install)/float64(smaller.nodes), total(r.install)/float64(r.nodes)
		b.Target(after <= 1.5*before, fmt.Sprintf("from %d to %d nodes, linear in %s", smaller.nodes, r.nodes, what),
			"%.1f, then %.1f %s for each node", before, after, unit)
	}
	linear("time", "ms", func(result measure.Result) float64 { return result.Time.Seconds() * 1000 })
	linear("requests", "requests", func(result measure.Result) float64 { return float64(len(result.Requests)) })
}
