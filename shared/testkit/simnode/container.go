package simnode

import (
	"context"
	"fmt"
	"path"
	"sync/atomic"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/utils/ptr"

	"shoal.dev/shared/api/v1alpha1"
	"shoal.dev/shared/testkit/process"
)

// container is one container of a pod, over all of its runs.
type container struct {
	index int
	init  bool
	spec  corev1.Container

	run                *run // Nil unless it is running.
	starts             int
	exit, previousExit *corev1.ContainerStateTerminated
	waiting            corev1.ContainerStateWaiting
	notBefore          time.Time
	// crashes counts the short runs in a row.
	crashes int
}

// run is one run of a container, as a process or as a Play.
type run struct {
	startedAt metav1.Time
	ready     atomic.Bool
	// interrupt asks a Play to end.
	interrupt           context.CancelFunc
	terminating, killed bool

	process       *process.Process
	root, address string
	refreshedAt   time.Time

	done     chan struct{}
	exitCode int
	message  string
}

func (r *run) ended() bool {
	select {
	case <-r.done:
		return true
	default:
		return false
	}
}

func (r *run) terminate(grace time.Duration) {
	if r.terminating {
		return
	}
	r.terminating = true
	if r.process != nil {
		go r.process.Stop(grace)
	} else {
		r.interrupt()
	}
}

func (r *run) kill() {
	if r.ended() {
		return
	}
	r.killed = true
	if r.process != nil {
		r.process.Stop(0)
	} else {
		r.interrupt()
	}
	<-r.done
}

func (c *container) sidecar() bool {
	return c.init && ptr.Deref(c.spec.RestartPolicy, "") == corev1.ContainerRestartPolicyAlways
}

func (c *container) succeeded() bool { return c.run == nil && c.exit != nil && c.exit.ExitCode == 0 }

// initialized says whether an init container lets the next one start.
func (c *container) initialized() bool { return c.succeeded() || c.sidecar() && c.starts > 0 }

// longLived says whether the container is restarted even after a success.
func (c *container) longLived(pod *corev1.Pod) bool {
	return c.sidecar() || !c.init && pod.Spec.RestartPolicy == corev1.RestartPolicyAlways
}

// over says that the container has ended and will not be restarted.
func (c *container) over(pod *corev1.Pod) bool {
	return c.run == nil && c.exit != nil && !c.longLived(pod) && (c.succeeded() || pod.Spec.RestartPolicy == corev1.RestartPolicyNever)
}

// reap records the end of the current run, if it has come.
func (c *container) reap() {
	r := c.run
	if r == nil || !r.ended() {
		return
	}
	exit := &corev1.ContainerStateTerminated{
		ExitCode: int32(r.exitCode), Reason: "Completed", Message: r.message, StartedAt: r.startedAt, FinishedAt: now(),
	}
	if r.killed {
		exit.ExitCode = 137
	}
	if exit.ExitCode != 0 {
		exit.Reason = "Error"
	}
	if r.killed || time.Since(r.startedAt.Time) > time.Minute {
		c.crashes = 0
	}
	// The kubelet's back-off, but from 100 ms to 6 s, not from 10 s to 5 minutes.
	delay := 100 * time.Millisecond << min(c.crashes, 6)
	c.crashes++
	c.run, c.exit, c.previousExit, c.notBefore = nil, exit, c.exit, time.Now().Add(delay)
	c.waiting = corev1.ContainerStateWaiting{Reason: "CrashLoopBackOff", Message: fmt.Sprintf("back-off %s restarting failed container=%s", delay, c.spec.Name)}
}

// start runs the container, or notes why it must wait.
func (w *podWorker) start(pod *corev1.Pod, c *container) {
	if delay := time.Until(c.notBefore); delay > 0 {
		w.wakeAfter(delay)
		return
	}
	wait := func(reason, message string) {
		c.waiting, c.notBefore = corev1.ContainerStateWaiting{Reason: reason, Message: message}, time.Now().Add(time.Second)
		w.wakeAfter(time.Second)
	}
	behavior := w.kubelet.behavior(c.spec.Image)
	if behavior.PullError != "" {
		message := fmt.Sprintf("failed to pull and unpack image %q: %s", c.spec.Image, behavior.PullError)
		if c.waiting.Reason == "ErrImagePull" || c.waiting.Reason == "ImagePullBackOff" {
			wait("ImagePullBackOff", fmt.Sprintf("Back-off pulling image %q: ErrImagePull: %s", c.spec.Image, message))
		} else {
			wait("ErrImagePull", message)
		}
		return
	}

	r := &run{startedAt: now(), done: make(chan struct{})}
	binary, err := w.binary(pod, c)
	switch {
	case err != nil:
	case binary != "":
		err = w.launch(pod, c, r, binary)
	case behavior.Play != nil:
		w.play(pod, r, behavior.Play)
	case c.longLived(pod):
		w.play(pod, r, KeepRunning)
	default:
		close(r.done) // The whole life of such a pod is one status write.
	}
	if err != nil {
		wait("CreateContainerConfigError", err.Error())
		return
	}
	c.run = r
	c.starts++
	if r.ended() {
		w.wake()
	}
}

func (w *podWorker) binary(pod *corev1.Pod, c *container) (string, error) {
	if len(c.spec.Command) == 0 || w.kubelet.options.Scale && pod.Labels[v1alpha1.RolloutLabel] != "" {
		return "", nil
	}
	return w.kubelet.options.Binary(path.Base(c.spec.Command[0]))
}

func (w *podWorker) play(pod *corev1.Pod, r *run, play Play) {
	var ctx context.Context
	ctx, r.interrupt = context.WithCancel(context.WithoutCancel(w.ctx))
	r.ready.Store(true)
	go func() {
		r.exitCode, r.message = play(ctx, pod)
		r.interrupt()
		close(r.done)
		w.wake()
	}()
}
