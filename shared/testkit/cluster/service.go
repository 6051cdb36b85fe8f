package cluster

import (
	"context"
	"fmt"
	"path/filepath"
	"slices"
	"strings"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"shoal.dev/shared/api/v1alpha1"
	"shoal.dev/shared/testkit/audit"
	"shoal.dev/shared/testkit/process"
	"shoal.dev/shared/testkit/simnode"
)

// User is a service's name in the audit log.
func (c *Cluster) User(service string) string { return audit.ServiceAccount(c.Namespace, service) }

// ServicePods lists the pods of a service's Deployment.
func (c *Cluster) ServicePods(ctx context.Context, service string) ([]*corev1.Pod, error) {
	pods, err := List[*corev1.Pod](ctx, c, c.Namespace, v1alpha1.ServiceLabel+"="+service)
	return slices.DeleteFunc(pods, func(pod *corev1.Pod) bool {
		owner := metav1.GetControllerOf(pod)
		return owner == nil || owner.Kind != "ReplicaSet"
	}), err
}

// ServiceProcess returns a running process of a service, with the address of its /metrics. It waits for one.
func (c *Cluster) ServiceProcess(ctx context.Context, service string) (found simnode.Process, _ error) {
	err := Poll(ctx, func(ctx context.Context) (bool, error) {
		pods, err := c.ServicePods(ctx, service)
		for _, pod := range pods {
			if processes := c.Kubelet.Processes(pod); len(processes) > 0 && pod.DeletionTimestamp == nil {
				found = processes[0]
				return true, nil
			}
		}
		return false, err
	})
	return found, err
}

// StopService scales a service to zero, and waits until it has shut down.
func (c *Cluster) StopService(ctx context.Context, service string) error {
	if _, err := Edit(ctx, c, c.Namespace+"/"+service, func(d *appsv1.Deployment) {
		c.mu.Lock()
		defer c.mu.Unlock()
		c.replicas[service] = max(c.replicas[service], *d.Spec.Replicas)
		d.Spec.Replicas = new(int32(0))
	}); err != nil {
		return err
	}
	if err := c.AwaitService(ctx, service); err != nil {
		return err
	}
	return c.awaitNoPods(ctx, service)
}

// StartService undoes StopService, and waits until the service is ready.
func (c *Cluster) StartService(ctx context.Context, service string) error {
	c.mu.Lock()
	replicas := max(c.replicas[service], 1)
	delete(c.replicas, service)
	c.mu.Unlock()
	if _, err := Edit(ctx, c, c.Namespace+"/"+service, func(d *appsv1.Deployment) { d.Spec.Replicas = &replicas }); err != nil {
		return err
	}
	return c.AwaitService(ctx, service)
}

// KillService sends SIGKILL to a service, and waits until it has restarted and is ready. It keeps its pod, and so its Lease.
func (c *Cluster) KillService(ctx context.Context, service string) error {
	pods, err := c.ServicePods(ctx, service)
	if err != nil {
		return err
	}
	return c.KillPods(ctx, pods...)
}

// KillPods is KillService for pods that were looked up before, so that the signal follows with no delay.
func (c *Cluster) KillPods(ctx context.Context, pods ...*corev1.Pod) error {
	for _, pod := range pods {
		c.Kubelet.Kill(pod)
	}
	for _, killed := range pods {
		if _, err := Wait(ctx, c, KeyOf(killed), func(pod *corev1.Pod) bool { return restarts(pod) > restarts(killed) && IsReady(pod) }); err != nil {
			return fmt.Errorf("waiting for pod %s to restart: %w", killed.Name, err)
		}
	}
	return nil
}

func restarts(pod *corev1.Pod) (count int32) {
	for _, status := range pod.Status.ContainerStatuses {
		count += status.RestartCount
	}
	return count
}

// AwaitService waits until a service's Deployment is rolled out and ready. It gives up on one that keeps crashing.
func (c *Cluster) AwaitService(ctx context.Context, service string) error {
	const tolerableCrashes = 5
	var status appsv1.DeploymentStatus
	restartsBefore := map[types.UID]int32{}
	err := Poll(ctx, func(ctx context.Context) (bool, error) {
		d, err := c.Client.AppsV1().Deployments(c.Namespace).Get(ctx, service, metav1.GetOptions{})
		if err != nil {
			return false, err
		}
		status = d.Status
		if want := *d.Spec.Replicas; status.ObservedGeneration == d.Generation &&
			status.Replicas == want && status.UpdatedReplicas == want && status.ReadyReplicas == want {
			return true, nil
		}
		pods, err := c.ServicePods(ctx, service)
		for _, pod := range pods {
			if before, seen := restartsBefore[pod.UID]; !seen {
				restartsBefore[pod.UID] = restarts(pod)
			} else if restarts(pod) >= before+tolerableCrashes {
				return false, fmt.Errorf("pod %s keeps crashing", pod.Name)
			}
		}
		return false, err
	})
	if err != nil {
		return fmt.Errorf("service %s is not ready: %w\nconditions: %v\n%s", service, err, status.Conditions, c.LogTails(c.Namespace+"_"+service+"-*", 20))
	}
	return nil
}

func (c *Cluster) awaitRelease(ctx context.Context, release string) error {
	deployments, err := List[*appsv1.Deployment](ctx, c, c.Namespace, v1alpha1.ServiceLabel)
	for _, deployment := range deployments {
		if err == nil && deployment.Annotations["meta.helm.sh/release-name"] == release {
			err = c.AwaitService(ctx, deployment.Name)
		}
	}
	return err
}

func (c *Cluster) awaitNoPods(ctx context.Context, service string) error {
	return Poll(ctx, func(ctx context.Context) (bool, error) {
		pods, err := c.ServicePods(ctx, service)
		return len(pods) == 0, err
	})
}

// LogTails returns the last lines of the containers' logs whose names, <namespace>_<pod>_<container>, match a glob.
func (c *Cluster) LogTails(pattern string, lines int) string {
	const maxLogs = 30
	paths, _ := filepath.Glob(filepath.Join(c.Dir, "logs", pattern+".log")) // A bad pattern matches nothing.
	// Where there are too many, the services' own matter most.
	slices.SortStableFunc(paths, func(a, b string) int {
		return strings.Count(b, "/"+c.Namespace+"_") - strings.Count(a, "/"+c.Namespace+"_")
	})
	var tails []string
	for _, path := range paths {
		if tail := process.Tail(path, lines); tail != "" && len(tails) < maxLogs {
			tails = append(tails, fmt.Sprintf("--- %s\n%s\n", filepath.Base(path), tail))
		}
	}
	return strings.Join(tails, "")
}

// AwaitQuiet waits until the users have written nothing but Leases for a while.
func (c *Cluster) AwaitQuiet(ctx context.Context, quiet time.Duration, users ...string) error {
	log, err := c.Audit.FromNow()
	if err != nil {
		return err
	}
	var latest audit.Request
	since := time.Now()
	if err := Poll(ctx, func(context.Context) (bool, error) {
		requests, err := log.Next()
		if writes := requests.By(users...).Writes().Except("leases"); len(writes) > 0 {
			latest, since = writes[len(writes)-1], time.Now()
		}
		return time.Since(since) >= quiet, err
	}); err != nil {
		return fmt.Errorf("writes don't stop, the latest being %s: %w", latest, err)
	}
	return nil
}
