package simnode

import (
	"cmp"
	"context"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/equality"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"shoal.dev/shared/testkit/simhost"
)

const (
	// runtimeGrace is how long a runtime may be down before its node is NotReady. A real kubelet waits 30 s.
	runtimeGrace = 5 * time.Second
	retryDelay   = 250 * time.Millisecond
)

// node is the machine behind one Node.
type node struct {
	name        string
	uid         types.UID
	hostOptions simhost.Options
	host        atomic.Pointer[simhost.Host] // Nil in scale mode.
	changed     signal
	cancel      context.CancelFunc
	hostError   error
	reported    atomic.Bool
	booting     atomic.Bool

	// mu keeps status reports apart from reboots.
	mu        sync.Mutex
	downSince time.Time
	notReady  bool
}

// signal wakes one goroutine, and remembers a wake-up that comes while it is busy.
type signal chan struct{}

func (s signal) send() {
	select {
	case s <- struct{}{}:
	default:
	}
}

// await returns true once signalled or, unless delay is zero, after the delay; false once the context ends.
func (s signal) await(ctx context.Context, delay time.Duration) bool {
	var timeout <-chan time.Time
	if delay != 0 {
		timeout = time.After(delay)
	}
	select {
	case <-ctx.Done():
	case <-s:
	case <-timeout:
	}
	return ctx.Err() == nil
}

// Root is the folder that is a node's "/".
func (k *Kubelet) Root(name string) string { return filepath.Join(k.options.Dir, "nodes", name) }

func (k *Kubelet) node(name string) *node {
	k.mu.Lock()
	defer k.mu.Unlock()
	return k.nodes[name]
}

func (k *Kubelet) nodeChanged(object *corev1.Node) {
	defer k.wakePodsOn(object.Name)
	if k.node(object.Name) != nil {
		return
	}
	ctx, cancel := context.WithCancel(k.ctx)
	n := &node{name: object.Name, uid: object.UID, changed: make(signal, 1), cancel: cancel}
	k.mu.Lock()
	n.hostOptions, n.notReady = k.hostOptions[n.name]
	delete(k.hostOptions, n.name)
	k.mu.Unlock()
	if runtime, version, _ := strings.Cut(object.Status.NodeInfo.ContainerRuntimeVersion, "://"); n.hostOptions.Distribution == "" {
		if runtime == string(simhost.CRIO) {
			n.hostOptions.Distribution = simhost.CRIO
		}
		n.hostOptions.Version = cmp.Or(n.hostOptions.Version, version)
	}
	if n.hostError = k.startHost(n); n.hostError != nil {
		k.options.Log.Error("node has no host", "node", n.name, "error", n.hostError)
	}
	k.mu.Lock()
	k.nodes[n.name] = n
	k.mu.Unlock()
	k.workers.Go(func() {
		for alive := true; alive; {
			again := k.reportNode(ctx, n)
			k.wakePodsOn(n.name)
			alive = n.changed.await(ctx, again)
		}
	})
}

func (k *Kubelet) nodeGone(object *corev1.Node) {
	n := k.node(object.Name)
	n.cancel()
	n.booting.Store(true) // Nothing starts on it any more.
	if err := k.wipe(n); err != nil {
		k.options.Log.Error("node's files remain", "node", n.name, "error", err)
	}
	k.mu.Lock()
	delete(k.nodes, n.name)
	k.mu.Unlock()
	k.wakePodsOn(n.name)
}

func (k *Kubelet) startHost(n *node) error {
	if k.options.Scale {
		return nil
	}
	options := n.hostOptions
	options.OnChange = n.changed.send
	host, err := simhost.Start(k.Root(n.name), options)
	n.host.Store(host)
	return err
}

func (n *node) closeHost() {
	if host := n.host.Swap(nil); host != nil {
		host.Close()
	}
}

// wipe ends all that runs on a node, and removes its files.
func (k *Kubelet) wipe(n *node) error {
	k.killPodsOn(n.name)
	n.closeHost()
	return os.RemoveAll(k.Root(n.name))
}

func (k *Kubelet) killPodsOn(name string) {
	for _, w := range k.podsOn(name) {
		if !w.isService {
			w.mu.Lock()
			w.kill()
			w.mu.Unlock()
		}
	}
}

// reportNode writes what the host shows to the Node, and returns when to look again. It touches
// readiness only when the runtime goes or comes back, so a status that a test has set stays.
func (k *Kubelet) reportNode(ctx context.Context, n *node) (again time.Duration) {
	n.mu.Lock()
	defer n.mu.Unlock()
	host := n.host.Load()
	running := host == nil || host.Running()
	if running {
		n.downSince = time.Time{}
	} else if n.downSince.IsZero() {
		n.downSince = time.Now()
	}
	notReady := !running && time.Since(n.downSince) >= runtimeGrace
	if !running && !notReady {
		again = time.Until(n.downSince.Add(runtimeGrace))
	}
	report := func(object *corev1.Node) {
		if info := &object.Status.NodeInfo; host != nil && running {
			info.ContainerRuntimeVersion = cmp.Or(info.ContainerRuntimeVersion, host.RuntimeVersion())
			setHandlers(object, host.Handlers())
		}
		register(object, k.version)
		if notReady && !n.notReady {
			setCondition(object, readyCondition(corev1.ConditionFalse))
		} else if n.notReady && !notReady {
			setCondition(object, readyCondition(corev1.ConditionTrue))
		}
	}
	// A Node that AddNodes made in scale mode is complete, and costs no request.
	if cached, err := k.nodeCache.Get(n.name); err != nil || host != nil || changes(cached.DeepCopy(), report) {
		if err := k.updateStatus(ctx, n.name, report); err != nil {
			return retryDelay
		}
	}
	n.notReady = notReady
	n.reported.Store(true)
	return again
}

func changes(object *corev1.Node, edit func(*corev1.Node)) bool {
	before := object.DeepCopy()
	edit(object)
	return !equality.Semantic.DeepEqual(before, object)
}

func (k *Kubelet) updateStatus(ctx context.Context, name string, edit func(*corev1.Node)) error {
	nodes := k.client.CoreV1().Nodes()
	for {
		object, err := nodes.Get(ctx, name, metav1.GetOptions{})
		if err != nil || !changes(object, edit) {
			return err
		}
		if _, err := nodes.UpdateStatus(ctx, object, metav1.UpdateOptions{}); !apierrors.IsConflict(err) {
			return err
		}
	}
}
