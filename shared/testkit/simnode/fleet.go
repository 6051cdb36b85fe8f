package simnode

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"golang.org/x/sync/errgroup"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/util/wait"

	"shoal.dev/shared/testkit/simhost"
)

// ControlPlaneLabel marks the nodes that AddNodes doesn't label as workers.
const ControlPlaneLabel = "node-role.kubernetes.io/control-plane"

// Node describes a node to add. Only the name is needed.
type Node struct {
	Name        string
	Labels      map[string]string
	Annotations map[string]string
	Taints      []corev1.Taint
	// Info overrides parts of status.nodeInfo, such as Architecture or ContainerRuntimeVersion.
	Info corev1.NodeSystemInfo
	Host simhost.Options
}

// Workers describes the nodes node-1 to node-count, which have /dev/kvm.
func Workers(count int) []Node {
	nodes := make([]Node, count)
	for i := range nodes {
		nodes[i] = Node{Name: fmt.Sprintf("node-%d", i+1), Host: simhost.Options{KVM: true}}
	}
	return nodes
}

// AddNodes joins nodes to the cluster, and returns once they are Ready and have lost their not-ready taint.
func (k *Kubelet) AddNodes(ctx context.Context, nodes ...Node) error {
	group, ctx := errgroup.WithContext(ctx)
	group.SetLimit(64)
	for _, node := range nodes {
		group.Go(func() error {
			if err := k.addNode(ctx, node); err != nil {
				return fmt.Errorf("adding node %s: %w", node.Name, err)
			}
			return nil
		})
	}
	return group.Wait()
}

func (k *Kubelet) addNode(ctx context.Context, spec Node) error {
	object := &corev1.Node{
		ObjectMeta: metav1.ObjectMeta{Name: spec.Name, Labels: spec.Labels, Annotations: spec.Annotations},
		Spec:       corev1.NodeSpec{Taints: spec.Taints},
		Status:     corev1.NodeStatus{NodeInfo: spec.Info},
	}
	if _, controlPlane := spec.Labels[ControlPlaneLabel]; !controlPlane {
		object.Labels = labels.Merge(labels.Set{"node.kubernetes.io/worker": "", "node-role.kubernetes.io/worker": ""}, spec.Labels)
	}
	register(object, k.version)
	if !k.options.Scale {
		// As with a real kubelet, it turns Ready once its runtime has answered.
		object.Status.NodeInfo.ContainerRuntimeVersion = spec.Info.ContainerRuntimeVersion
		setCondition(object, readyCondition(corev1.ConditionFalse))
		k.mu.Lock()
		k.hostOptions[spec.Name] = spec.Host
		k.mu.Unlock()
	}
	object, err := k.client.CoreV1().Nodes().Create(ctx, object, metav1.CreateOptions{})
	if err != nil {
		return err
	}
	return poll(ctx, func() (bool, error) {
		n := k.node(spec.Name)
		cached, _ := k.nodeCache.Get(spec.Name) // Nil until the cache has it.
		if n == nil || n.uid != object.UID || !n.reported.Load() || cached == nil {
			return false, nil
		}
		tainted := slices.ContainsFunc(cached.Spec.Taints, func(t corev1.Taint) bool { return t.Key == corev1.TaintNodeNotReady })
		return readiness(cached) == corev1.ConditionTrue && !tainted, n.hostError
	})
}

func poll(ctx context.Context, done func() (bool, error)) error {
	return wait.PollUntilContextCancel(ctx, 10*time.Millisecond, true, func(context.Context) (bool, error) { return done() })
}

// RemoveNode makes a node vanish, with its files. As in a real cluster, its pods stay for a minute or so.
func (k *Kubelet) RemoveNode(ctx context.Context, name string) error {
	n := k.node(name)
	if err := k.client.CoreV1().Nodes().Delete(ctx, name, metav1.DeleteOptions{}); err != nil {
		return err
	}
	return poll(ctx, func() (bool, error) { return n == nil || k.node(name) != n, nil })
}

// Host is a node's stand-in systemd and runtime. It is nil in scale mode, and another one after Reimage.
func (k *Kubelet) Host(name string) *simhost.Host {
	if n := k.node(name); n != nil {
		return n.host.Load()
	}
	return nil
}

// SetReady sets a node's Ready condition. While it is False no container starts; while Unknown, pods don't change at all.
func (k *Kubelet) SetReady(ctx context.Context, name string, status corev1.ConditionStatus) error {
	if err := k.updateStatus(ctx, name, func(node *corev1.Node) { setCondition(node, readyCondition(status)) }); err != nil {
		return err
	}
	return poll(ctx, func() (bool, error) {
		cached, err := k.nodeCache.Get(name)
		return err == nil && readiness(cached) == status, err
	})
}

// Reboot kills a node's containers, boots its host, and reports a new boot id.
func (k *Kubelet) Reboot(ctx context.Context, name string) error {
	return k.boot(ctx, name, "", func(n *node) error {
		k.killPodsOn(name)
		if host := n.host.Load(); host != nil {
			host.Reboot()
		}
		return nil
	})
}

// Reimage is a reboot into fresh files, with a new machine id. The Node keeps its labels and annotations.
func (k *Kubelet) Reimage(ctx context.Context, name string) error {
	return k.boot(ctx, name, newMachineID(), func(n *node) error { return errors.Join(k.wipe(n), k.startHost(n)) })
}

func (k *Kubelet) boot(ctx context.Context, name, machineID string, restart func(*node) error) error {
	n := k.node(name)
	if n == nil {
		return fmt.Errorf("there is no node %s", name)
	}
	n.mu.Lock()
	defer n.mu.Unlock()
	n.booting.Store(true)
	defer n.changed.send()
	defer n.booting.Store(false)
	if err := restart(n); err != nil {
		return err
	}
	return k.updateStatus(ctx, name, func(node *corev1.Node) {
		node.Status.NodeInfo.BootID = newBootID()
		if machineID != "" {
			node.Status.NodeInfo.MachineID = machineID
		}
		if host := n.host.Load(); host != nil && host.Running() {
			setHandlers(node, host.Handlers())
		}
	})
}

// Hold keeps containers from starting on the nodes, which need not exist yet, until Release.
func (k *Kubelet) Hold(names ...string) { k.setHeld(names, true) }

// Release undoes Hold.
func (k *Kubelet) Release(names ...string) { k.setHeld(names, false) }

func (k *Kubelet) setHeld(names []string, held bool) {
	for _, name := range names {
		k.mu.Lock()
		k.held[name] = held
		k.mu.Unlock()
		k.wakePodsOn(name)
	}
}

// nodeState says whether a node's kubelet could report on its pods now, and whether it could start a container.
func (k *Kubelet) nodeState(name string) (reports, starts bool) {
	k.mu.Lock()
	n, held := k.nodes[name], k.held[name]
	k.mu.Unlock()
	object, err := k.nodeCache.Get(name)
	if n == nil || err != nil || n.booting.Load() {
		return false, false
	}
	if host := n.host.Load(); host != nil && !host.Running() {
		return false, false
	}
	ready := readiness(object)
	return ready != corev1.ConditionUnknown, ready == corev1.ConditionTrue && !held
}
