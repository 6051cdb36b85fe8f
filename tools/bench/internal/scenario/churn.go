package scenario

import (
	"context"
	"fmt"
	"slices"
	"sync"
	"time"

	"golang.org/x/sync/errgroup"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/informers"
	"k8s.io/client-go/tools/cache"

	"shoal.dev/shared/api/v1alpha1"
	"shoal.dev/shared/testkit/cluster"
	"shoal.dev/shared/testkit/simnode"
	"shoal.dev/tools/bench/internal/measure"
)

const (
	replacedPerSecond = 10
	replacements      = 60 * replacedPerSecond
)

var churn = Scenario{
	Name:  "churn",
	About: "of 1,000 installed nodes, 10 are replaced each second for a minute",
	Run: func(ctx context.Context, b *measure.Bench) error {
		nodes := slices.Max(b.Sizes(1000))
		return b.OnCluster(ctx, nodes, []string{rolloutService}, func(c *cluster.Cluster) error { return measureChurn(ctx, b, c, nodes) })
	},
}

func measureChurn(ctx context.Context, b *measure.Bench, c *cluster.Cluster, nodes int) error {
	subject, err := measure.Services(ctx, c, rolloutService)
	if err != nil {
		return err
	}
	if _, err := installRollout(ctx, c, nodes); err != nil {
		return err
	}
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	firstPod, err := watchFirstPods(ctx, c)
	if err != nil {
		return err
	}
	var waits joinWaits
	result, err := b.Phase(ctx, c, subject, fmt.Sprintf("%d nodes, %d replaced", nodes, replacements), func() (err error) {
		waits, err = replaceNodes(ctx, c, nodes, firstPod)
		return err
	})
	if err != nil {
		return err
	}

	b.Printf("\n")
	b.Target(percentile(waits.pod, 99) <= time.Second, "a joining node's pod within 1 s at the 99th percentile",
		"median %s, 99th %s (Kubernetes took %s and %s to lift the not-ready taint)",
		percentile(waits.pod, 50), percentile(waits.pod, 99), percentile(waits.untainted, 50), percentile(waits.untainted, 99))
	// The first third lets the heap reach its working size.
	third := len(result.MiB) / 3
	middle, last := slices.Max(result.MiB[third:2*third]), slices.Max(result.MiB[2*third:])
	b.Target(last <= 1.1*middle, "memory stays flat, within 10%", "at most %.1f MiB in the middle third, %.1f MiB in the last", middle, last)
	return nil
}

// joinWaits holds, for each node that joined, the times from the request that created it.
type joinWaits struct{ untainted, pod [replacements]time.Duration }

func percentile(waits [replacements]time.Duration, p int) time.Duration {
	slices.Sort(waits[:])
	return waits[(len(waits)*p+99)/100-1].Round(time.Millisecond)
}

// watchFirstPods notes when each node's first node pod appears. The function that it returns waits for that time.
func watchFirstPods(ctx context.Context, c *cluster.Cluster) (func(node string) (time.Time, error), error) {
	var seen sync.Map
	factory := informers.NewSharedInformerFactoryWithOptions(c.Client, 0,
		informers.WithTweakListOptions(func(options *metav1.ListOptions) { options.LabelSelector = v1alpha1.RolloutLabel }))
	_, err := factory.Core().V1().Pods().Informer().AddEventHandler(cache.ResourceEventHandlerFuncs{
		AddFunc: func(pod any) { seen.LoadOrStore(pod.(*corev1.Pod).Spec.NodeName, time.Now()) },
	})
	factory.Start(ctx.Done())
	factory.WaitForCacheSync(ctx.Done())
	return func(node string) (at time.Time, _ error) {
		err := cluster.Poll(ctx, func(context.Context) (found bool, _ error) {
			value, _ := seen.Load(node)
			at, found = value.(time.Time)
			return found, nil
		})
		return at, err
	}, err
}

// replaceNodes swaps the oldest node for a new one at a steady rate, however the cluster copes.
func replaceNodes(ctx context.Context, c *cluster.Cluster, nodes int, firstPod func(string) (time.Time, error)) (waits joinWaits, _ error) {
	all := simnode.Workers(nodes + replacements)
	pods, err := c.ServicePods(ctx, rolloutService)
	if err != nil {
		return waits, err
	}
	// The controller's own node stays, so that one process is measured throughout.
	all = slices.DeleteFunc(all, func(node simnode.Node) bool { return node.Name == pods[0].Spec.NodeName })
	nodes--
	served := make([]sync.WaitGroup, len(all))
	group, ctx := errgroup.WithContext(ctx)
	ticks := time.Tick(time.Second / replacedPerSecond)
	for i := 0; i < replacements && ctx.Err() == nil; i++ {
		<-ticks
		served[nodes+i].Add(1)
		group.Go(func() error {
			defer served[nodes+i].Done()
			start, joiner := time.Now(), all[nodes+i]
			if err := c.Kubelet.AddNodes(ctx, joiner); err != nil {
				return err
			}
			waits.untainted[i] = time.Since(start)
			at, err := firstPod(joiner.Name)
			waits.pod[i] = at.Sub(start)
			return err
		})
		group.Go(func() error {
			served[i].Wait() // In a small cluster, the oldest node is itself a recent joiner.
			return c.Kubelet.RemoveNode(ctx, all[i].Name)
		})
	}
	err = group.Wait()
	return waits, err
}
