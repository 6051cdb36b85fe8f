package scenario

import (
	"context"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"time"

	corev1 "k8s.io/api/core/v1"
	nodev1 "k8s.io/api/node/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/yaml"

	"shoal.dev/shared/api/ccruntime"
	"shoal.dev/shared/api/v1alpha1"
	"shoal.dev/shared/testkit/cluster"
	"shoal.dev/shared/testkit/simnode"
	"shoal.dev/shared/testkit/workspace"
	"shoal.dev/tools/bench/internal/measure"
)

const (
	ccService = "cc-runtime"
	kataLabel = "katacontainers.io/kata-runtime"
)

var coco = measure.Peer{
	Name: "coco", Namespace: "confidential-containers-system", InCluster: true,
	Args: []string{"--leader-elect", "--metrics-bind-address=0", "--health-probe-bind-address=0", "--cc-runtime-namespace=confidential-containers-system"},
}

var ccRuntime = Scenario{
	Name:  "ccruntime",
	About: "a CcRuntime with both hooks is installed and deleted at 3, 100 and 1,000 nodes",
	Peers: []string{coco.Name},
	Run: func(ctx context.Context, b *measure.Bench) error {
		cluster.Register(ccruntime.AddToScheme)
		for _, nodes := range b.Sizes(3, 100, 1000) {
			ours, theirs := ccRun{nodes: nodes}, ccRun{nodes: nodes}
			if err := b.OnCluster(ctx, nodes, []string{rolloutService, ccService}, func(c *cluster.Cluster) error {
				subject, err := measure.Services(ctx, c, rolloutService, ccService)
				if err != nil {
					return err
				}
				return ours.measure(ctx, b, c, subject)
			}); err != nil {
				return err
			}
			if b.Peers[coco.Name] == "" {
				continue
			}
			if err := b.OnCluster(ctx, nodes, nil, func(c *cluster.Cluster) error { return theirs.measureOriginal(ctx, b, c) }); err != nil {
				return err
			}
			ours.judge(b, theirs)
		}
		return nil
	},
}

type ccRun struct {
	nodes             int
	install, deletion time.Duration
}

func (r *ccRun) judge(b *measure.Bench, original ccRun) {
	b.Printf("\n")
	compare := func(what string, ours, theirs time.Duration) {
		figures := fmt.Sprintf("%.2f s against %.2f s, %.1f times as fast", ours.Seconds(), theirs.Seconds(), theirs.Seconds()/ours.Seconds())
		if r.nodes < 1000 {
			b.Printf("        at %d nodes, %s: %s\n", r.nodes, what, figures)
			return
		}
		b.Target(theirs >= 4*ours, fmt.Sprintf("at %d nodes, %s at least 4 times as fast as the original's", r.nodes, what), "%s", figures)
	}
	compare("the install", r.install, original.install)
	compare("the deletion", r.deletion, original.deletion)
}

func (r *ccRun) measureOriginal(ctx context.Context, b *measure.Bench, c *cluster.Cluster) error {
	chart, err := c.ChartDir(ccService)
	if err != nil {
		return err
	}
	definition, err := c.Helm(ctx, "template", chart, "--show-only=templates/crds/*")
	if err != nil {
		return err
	}
	if _, err := c.Apply(ctx, definition); err != nil {
		return err
	}
	return b.WithPeer(ctx, c, coco, func(ctx context.Context, subject measure.Subject) error {
		account := &corev1.ServiceAccount{ObjectMeta: metav1.ObjectMeta{Namespace: coco.Namespace, Name: "cc-operator-controller-manager"}}
		if _, err := cluster.Create(ctx, c, account); err != nil {
			return err
		}
		return r.measure(ctx, b, c, subject)
	})
}

func (r *ccRun) measure(ctx context.Context, b *measure.Bench, c *cluster.Cluster, subject measure.Subject) error {
	object, err := exampleCcRuntime()
	if err != nil {
		return err
	}
	for _, image := range []string{object.Spec.Config.PayloadImage, object.Spec.Config.PreInstall.Image} {
		c.Kubelet.SetBehavior(image, simnode.Behavior{Play: playPayload(c, object.Spec.Config.RuntimeClasses)})
	}
	install, err := b.Phase(ctx, c, subject, fmt.Sprintf("%d nodes, install", r.nodes), func() error {
		if _, err := cluster.Create(ctx, c, object); err != nil {
			return err
		}
		_, err := cluster.Wait(ctx, c, object.Name, func(o *ccruntime.CcRuntime) bool {
			return o.Status.Installation.Completed.Count == r.nodes && o.Status.RuntimeClass != ""
		})
		return err
	})
	if err != nil {
		return err
	}
	deletion, err := b.Phase(ctx, c, subject, fmt.Sprintf("%d nodes, deletion", r.nodes), func() error {
		if err := c.Delete(ctx, object); err != nil {
			return err
		}
		if err := cluster.WaitGone[*ccruntime.CcRuntime](ctx, c, object.Name); err != nil {
			return err
		}
		return cluster.Poll(ctx, func(ctx context.Context) (bool, error) {
			labelled, err := c.Client.CoreV1().Nodes().List(ctx, metav1.ListOptions{LabelSelector: kataLabel, Limit: 1})
			return err == nil && len(labelled.Items) == 0, err
		})
	})
	r.install, r.deletion = install.Time, deletion.Time
	return err
}

// exampleCcRuntime has the default strategy.
func exampleCcRuntime() (*ccruntime.CcRuntime, error) {
	root, err := workspace.Root()
	if err != nil {
		return nil, err
	}
	text, err := os.ReadFile(filepath.Join(root, "services", ccService, "examples", "hooks.yaml"))
	if err != nil {
		return nil, err
	}
	object := &ccruntime.CcRuntime{}
	err = yaml.Unmarshal(text, object)
	object.Spec.Strategy = v1alpha1.Strategy{}
	return object, err
}

// playPayload sets a pod's done label at once, whoever made the pod. The original's payload also makes the classes, and stays.
func playPayload(c *cluster.Cluster, classes []ccruntime.RuntimeClass) simnode.Play {
	var makeClasses sync.Once
	return func(ctx context.Context, pod *corev1.Pod) (int, string) {
		key, value := kataLabel, "true"
		// Shoal's agent has the command in its environment.
		switch command := fmt.Sprint(pod.Spec.Containers[0].Command, pod.Spec.Containers[0].Env); {
		case strings.Contains(command, "pre-install.sh"):
			key, value = "confidentialcontainers.org/preinstall", "done"
		case strings.Contains(command, "post-uninstall.sh"):
			key, value = "confidentialcontainers.org/postuninstall", "done"
		case strings.Contains(command, "cleanup"):
			value = "cleanup"
		case pod.Namespace == coco.Namespace:
			makeClasses.Do(func() {
				for _, class := range classes {
					// Without its class the install never completes, which tells.
					_, _ = cluster.Create(ctx, c, &nodev1.RuntimeClass{ObjectMeta: metav1.ObjectMeta{Name: class.Name}, Handler: class.Name})
				}
			})
		}
		patch := fmt.Appendf(nil, `{"metadata":{"labels":{%q:%q}}}`, key, value)
		if _, err := c.Client.CoreV1().Nodes().Patch(ctx, pod.Spec.NodeName, types.MergePatchType, patch, metav1.PatchOptions{}); err != nil {
			return 1, err.Error()
		}
		if pod.Namespace == coco.Namespace {
			return simnode.KeepRunning(ctx, pod)
		}
		return 0, ""
	}
}
