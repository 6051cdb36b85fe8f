package scenario

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"os/exec"
	"slices"
	"strings"
	"time"

	configv1 "github.com/openshift/api/config/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"shoal.dev/shared/api/v1alpha1"
	"shoal.dev/shared/testkit/cluster"
	"shoal.dev/shared/testkit/controlplane"
	"shoal.dev/shared/testkit/workspace"
	"shoal.dev/tools/bench/internal/measure"
)

const (
	podsPerNode = 10
	repeats     = 20
)

var status = Scenario{
	Name:  "status",
	About: "metrics, cluster-status and kubectl shoal status at 5,000 nodes and 50,000 pods, a tenth of them sandboxed",
	Run: func(ctx context.Context, b *measure.Bench) error {
		cluster.Register(configv1.Install)
		run := statusRun{b: b, nodes: slices.Max(b.Sizes(5000))}
		return b.OnCluster(ctx, run.nodes, []string{rolloutService, "cluster-status", "metrics"}, func(c *cluster.Cluster) (err error) {
			run.c = c
			if run.rollout, err = installRollout(ctx, c, run.nodes); err != nil {
				return err
			}
			for _, step := range []func(context.Context) error{run.memory, run.scrapes, run.operator, run.plugin} {
				if err := step(ctx); err != nil {
					return err
				}
			}
			return nil
		})
	},
}

type statusRun struct {
	b       *measure.Bench
	c       *cluster.Cluster
	nodes   int
	rollout *v1alpha1.RuntimeRollout
}

// memory follows metrics while the pods are created, and through the first listing after a restart.
func (r *statusRun) memory(ctx context.Context) error {
	subject, err := measure.Services(ctx, r.c, "metrics")
	if err != nil {
		return err
	}
	growth, err := r.b.Phase(ctx, r.c, subject, fmt.Sprintf("%d nodes, %d pods created", r.nodes, r.nodes*podsPerNode), func() error {
		if err := measure.InParallel(ctx, r.nodes*podsPerNode, r.createPod); err != nil {
			return err
		}
		return r.awaitCount(ctx)
	})
	if err != nil {
		return err
	}
	if err := r.c.AwaitQuiet(ctx, 2*time.Second, controlplane.Kubelet); err != nil {
		return err
	}

	pods, err := r.c.ServicePods(ctx, "metrics")
	if err != nil {
		return err
	}
	start, restartPeak := time.Now(), 0.0
	restarted := make(chan error, 1)
	go func() { restarted <- r.c.KillPods(ctx, pods...) }()
	for len(restarted) == 0 && ctx.Err() == nil {
		for _, process := range r.c.Kubelet.Processes(pods[0]) {
			if mib, err := (measure.Subject{PIDs: []int{process.PID}}).MiB(); err == nil && process.PID != subject.PIDs[0] {
				restartPeak = max(restartPeak, mib)
			}
		}
		time.Sleep(20 * time.Millisecond)
	}
	if err := <-restarted; err != nil {
		return err
	}
	r.b.Printf("\n")
	r.b.Target(max(growth.PeakMiB, restartPeak) < 40, "metrics under 40 MiB", "%.1f MiB peak while pods are created, %.1f MiB during a restart of %.1f s",
		growth.PeakMiB, restartPeak, time.Since(start).Seconds())
	return nil
}

func (r *statusRun) createPod(ctx context.Context, i int) error {
	pod := &corev1.Pod{
		ObjectMeta: metav1.ObjectMeta{Name: fmt.Sprintf("app-%d", i)},
		Spec: corev1.PodSpec{
			NodeName:   fmt.Sprintf("node-%d", i/podsPerNode+1),
			Containers: []corev1.Container{{Name: "app", Image: "registry.example.com/app:1"}},
		},
	}
	if i%podsPerNode == 0 {
		pod.Spec.RuntimeClassName = new("gvisor")
	}
	_, err := r.c.Client.CoreV1().Pods(metav1.NamespaceDefault).Create(ctx, pod, metav1.CreateOptions{})
	return err
}

// awaitCount waits until metrics counts one running sandbox for each node.
func (r *statusRun) awaitCount(ctx context.Context) error {
	address, err := r.metricsAddress(ctx)
	if err != nil {
		return err
	}
	return cluster.Poll(ctx, func(context.Context) (bool, error) {
		series, err := scrape(address)
		return strings.Contains(series, fmt.Sprintf("shoal_runtime_class_pods{phase=\"Running\",runtime_class=\"gvisor\"} %d\n", r.nodes)), err
	})
}

func (r *statusRun) metricsAddress(ctx context.Context) (string, error) {
	process, err := r.c.ServiceProcess(ctx, "metrics")
	return process.Address, err
}

func scrape(address string) (string, error) {
	response, err := http.Get("http://" + address + "/metrics")
	if err != nil {
		return "", err
	}
	defer response.Body.Close()
	body, err := io.ReadAll(response.Body)
	if response.StatusCode != http.StatusOK {
		return "", fmt.Errorf("scrape: %s: %s", response.Status, body)
	}
	return string(body), err
}

func (r *statusRun) scrapes(ctx context.Context) error {
	if err := r.awaitCount(ctx); err != nil {
		return err
	}
	address, err := r.metricsAddress(ctx)
	if err != nil {
		return err
	}
	return r.timed("a scrape", 100*time.Millisecond, func(int) error {
		_, err := scrape(address)
		return err
	})
}

// operator times new rollouts, which match no node, from the request until Progressing names each.
func (r *statusRun) operator(ctx context.Context) error {
	var created []*v1alpha1.RuntimeRollout
	err := r.timed("a change reaches its ClusterOperator", time.Second, func(i int) error {
		// Each name sorts before the last, as the message shows only the first few.
		name := fmt.Sprintf("probe-%d", 999-i)
		probe := &v1alpha1.RuntimeRollout{ObjectMeta: metav1.ObjectMeta{Name: name}, Spec: *r.rollout.Spec.DeepCopy()}
		probe.Spec.NodeSelector = &metav1.LabelSelector{MatchLabels: map[string]string{"probe": name}}
		probe.Spec.Handlers[0].Name, probe.Spec.RuntimeClasses = name, []v1alpha1.RuntimeClass{{Name: name, Handler: name}}
		probe, err := cluster.Create(ctx, r.c, probe)
		if err != nil {
			return err
		}
		created = append(created, probe)
		_, err = cluster.Wait(ctx, r.c, "sandboxed-containers", func(operator *configv1.ClusterOperator) bool {
			return slices.ContainsFunc(operator.Status.Conditions, func(c configv1.ClusterOperatorStatusCondition) bool { return strings.Contains(c.Message, name) })
		})
		return err
	})
	for _, probe := range created {
		err = errors.Join(err, r.c.Delete(ctx, probe), cluster.WaitGone[*v1alpha1.RuntimeRollout](ctx, r.c, probe.Name))
	}
	return err
}

func (r *statusRun) plugin(ctx context.Context) error {
	plugin, err := workspace.Build("kubectl-shoal")
	if err != nil {
		return err
	}
	return r.timed("kubectl shoal status", time.Second, func(int) error {
		if output, err := exec.CommandContext(ctx, plugin, "status", "--kubeconfig", r.c.Kubeconfig).CombinedOutput(); err != nil {
			return fmt.Errorf("kubectl shoal status: %w\n%s", err, output)
		}
		return nil
	})
}

// timed judges the slowest of several tries.
func (r *statusRun) timed(what string, limit time.Duration, try func(i int) error) error {
	times := make([]time.Duration, repeats)
	for i := range times {
		start := time.Now()
		if err := try(i); err != nil {
			return err
		}
		times[i] = time.Since(start).Round(100 * time.Microsecond)
	}
	slices.Sort(times)
	r.b.Target(times[repeats-1] < limit, fmt.Sprintf("%s in under %s", what, limit), "median %s, worst of %d %s", times[repeats/2], repeats, times[repeats-1])
	return nil
}
