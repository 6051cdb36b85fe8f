// Package simnode stands in for the kubelets of all of a cluster's nodes.
//
// A container whose command is one of Shoal's runs as a local process, in a root folder of its own.
// Every other container is only reported, as its image's Behavior says. docs/testing.md has the rules.
package simnode

import (
	"context"
	"errors"
	"log/slog"
	"path/filepath"
	"sync"

	"github.com/go-logr/logr"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/informers"
	"k8s.io/client-go/kubernetes"
	corelisters "k8s.io/client-go/listers/core/v1"
	nodelisters "k8s.io/client-go/listers/node/v1"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/cache"

	"shoal.dev/shared/testkit/simhost"
)

// Options configures the simulation.
type Options struct {
	// Dir gets the folders nodes, images, pods and logs.
	Dir string
	// Scale reports each node pod's success without running it, and gives nodes no files or servers.
	Scale bool
	// Binary returns the program to run for a command's base name, or "" for a command that is only reported.
	Binary func(command string) (string, error)
	// Log receives the simulation's own errors.
	Log *slog.Logger
}

// Kubelet serves every Node of a cluster, whoever created it.
type Kubelet struct {
	options Options
	config  *rest.Config
	client  kubernetes.Interface
	version string
	ctx     context.Context
	cancel  context.CancelFunc
	workers sync.WaitGroup

	informers informers.SharedInformerFactory
	nodeCache corelisters.NodeLister
	classes   nodelisters.RuntimeClassLister

	sandboxesMu sync.Mutex

	mu          sync.Mutex
	nodes       map[string]*node
	hostOptions map[string]simhost.Options
	held        map[string]bool
	behaviors   map[string]Behavior
	pods        map[string]map[types.UID]*podWorker // By node name.
	podCount    int
}

// Start serves the cluster's nodes until Close.
func Start(ctx context.Context, config *rest.Config, options Options) (*Kubelet, error) {
	config = rest.CopyConfig(config)
	config.ContentType = runtime.ContentTypeProtobuf
	client, err := kubernetes.NewForConfig(config)
	if err != nil {
		return nil, err
	}
	version, err := client.Discovery().ServerVersion()
	if err != nil {
		return nil, err
	}
	factory := informers.NewSharedInformerFactory(client, 0)
	k := &Kubelet{
		options: options, config: config, client: client, version: version.GitVersion, informers: factory,
		nodeCache: factory.Core().V1().Nodes().Lister(), classes: factory.Node().V1().RuntimeClasses().Lister(),
		nodes: map[string]*node{}, hostOptions: map[string]simhost.Options{}, held: map[string]bool{},
		behaviors: map[string]Behavior{}, pods: map[string]map[types.UID]*podWorker{},
	}
	k.ctx, k.cancel = context.WithCancel(logr.NewContextWithSlogLogger(context.WithoutCancel(ctx), options.Log))
	if err := errors.Join(
		handle(factory.Core().V1().Nodes().Informer(), k.nodeChanged, k.nodeGone),
		handle(factory.Core().V1().Pods().Informer(), k.podChanged, k.podGone),
	); err != nil {
		return nil, err
	}
	factory.StartWithContext(k.ctx)
	factory.WaitForCacheSync(ctx.Done())
	if ctx.Err() != nil {
		k.Close()
		return nil, ctx.Err()
	}
	return k, nil
}

// handle treats an object that was replaced while the watch was down as one that went and one that came.
func handle[T interface{ GetUID() types.UID }](informer cache.SharedIndexInformer, changed, gone func(T)) error {
	_, err := informer.AddEventHandler(cache.ResourceEventHandlerFuncs{
		AddFunc: func(object any) { changed(object.(T)) },
		UpdateFunc: func(old, object any) {
			if old.(T).GetUID() != object.(T).GetUID() {
				gone(old.(T))
			}
			changed(object.(T))
		},
		DeleteFunc: func(object any) {
			if tombstone, ok := object.(cache.DeletedFinalStateUnknown); ok {
				object = tombstone.Obj
			}
			gone(object.(T))
		},
	})
	return err
}

// Close kills every container and stops the nodes' servers.
func (k *Kubelet) Close() {
	k.cancel()
	k.informers.Shutdown()
	k.workers.Wait()
	for _, n := range k.nodes {
		n.closeHost()
	}
}

func (k *Kubelet) podChanged(pod *corev1.Pod) {
	name := pod.Spec.NodeName
	if name == "" {
		return
	}
	k.mu.Lock()
	defer k.mu.Unlock()
	if k.pods[name] == nil {
		k.pods[name] = map[types.UID]*podWorker{}
	}
	if worker := k.pods[name][pod.UID]; worker != nil {
		worker.observe(pod)
		return
	}
	k.podCount++
	worker := newPodWorker(k, pod, k.podCount)
	k.pods[name][pod.UID] = worker
	k.workers.Go(worker.run)
}

func (k *Kubelet) podGone(pod *corev1.Pod) {
	k.mu.Lock()
	defer k.mu.Unlock()
	name := pod.Spec.NodeName
	if worker := k.pods[name][pod.UID]; worker != nil {
		worker.cancel()
		delete(k.pods[name], pod.UID)
	}
	if len(k.pods[name]) == 0 {
		delete(k.pods, name)
	}
}

// podsOn lists the workers of a node's pods, or of all pods for "".
func (k *Kubelet) podsOn(name string) (workers []*podWorker) {
	k.mu.Lock()
	defer k.mu.Unlock()
	onNodes := k.pods
	if name != "" {
		onNodes = map[string]map[types.UID]*podWorker{name: k.pods[name]}
	}
	for _, onNode := range onNodes {
		for _, worker := range onNode {
			workers = append(workers, worker)
		}
	}
	return workers
}

func (k *Kubelet) wakePodsOn(name string) {
	for _, worker := range k.podsOn(name) {
		worker.wake()
	}
}

// Process is a container that runs as a local process.
type Process struct {
	PID int
	// Address is the loopback address that replaced its --listen, if it has one.
	Address string
	// Root is the container's root folder.
	Root string
}

// Processes lists what a pod is running now.
func (k *Kubelet) Processes(pod *corev1.Pod) (processes []Process) {
	k.withPod(pod, func(w *podWorker) {
		for _, c := range w.containers {
			if c.run != nil && c.run.process != nil && !c.run.ended() {
				processes = append(processes, Process{c.run.process.PID(), c.run.address, c.run.root})
			}
		}
	})
	return processes
}

// Kill ends a pod's containers as SIGKILL does. They then restart if the pod's policy says so.
func (k *Kubelet) Kill(pod *corev1.Pod) { k.withPod(pod, (*podWorker).kill) }

func (k *Kubelet) withPod(pod *corev1.Pod, use func(*podWorker)) {
	k.mu.Lock()
	worker := k.pods[pod.Spec.NodeName][pod.UID]
	k.mu.Unlock()
	if worker != nil {
		worker.mu.Lock()
		defer worker.mu.Unlock()
		use(worker)
	}
}

// LogFile is where a container's output goes. It outlives the pod.
func (k *Kubelet) LogFile(pod *corev1.Pod, container string) string {
	return filepath.Join(k.options.Dir, "logs", pod.Namespace+"_"+pod.Name+"_"+container+".log")
}
