package survey

import (
	"fmt"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	coordinationv1 "k8s.io/api/coordination/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/utils/ptr"

	"shoal.dev/shared/api/v1alpha1"
	"shoal.dev/shared/kit"
)

// Service is a declared service as the cluster has it.
type Service struct {
	Name string
	// Installed says that it has a Deployment. Without one, only Objects is set, and nothing looks after them.
	Installed bool
	Namespace string
	// Version is the Deployment's. Updating says that pods of an earlier template are left.
	Version  string
	Updating bool
	// Running says that a replica holds the Lease.
	Running bool
	// Until is when the Lease lapses or lapsed. For a service that hasn't started, it is when it was installed.
	Until time.Time
	// HandingOver says that the Lease was released, and that a ready pod can take it, as in an upgrade.
	HandingOver bool
	// Problem says why it isn't running, and where to look.
	Problem string
	Objects []Object
}

// deployment is the part of a service's Deployment that matters here.
type deployment struct {
	key      kit.Key
	created  time.Time
	version  string
	updating bool
	replicas int32
	ready    int32
	// failure is why no pod can be created.
	failure string
}

// readDeployment leaves out a service's other Deployments, which have its label but not its name.
func readDeployment(live *appsv1.Deployment) (deployment, bool) {
	d := deployment{
		key: kit.KeyOf(live), created: live.CreationTimestamp.Time, version: live.Labels["app.kubernetes.io/version"],
		replicas: ptr.Deref(live.Spec.Replicas, 1), ready: live.Status.ReadyReplicas,
		updating: live.Status.ObservedGeneration < live.Generation || live.Status.UpdatedReplicas < live.Status.Replicas,
	}
	for _, condition := range live.Status.Conditions {
		if condition.Type == appsv1.DeploymentReplicaFailure && condition.Status == corev1.ConditionTrue {
			d.failure = condition.Message
		}
	}
	return d, live.Name == live.Labels[v1alpha1.ServiceLabel] && live.DeletionTimestamp == nil
}

// readService goes by the oldest Deployment, so that a namesake in another namespace can't speak for the service.
func readService(name string, deployments []deployment, leases []*coordinationv1.Lease, now time.Time) Service {
	var own *deployment
	for i, d := range deployments {
		if d.key.Name == name && (own == nil || d.created.Before(own.created)) {
			own = &deployments[i]
		}
	}
	if own == nil {
		return Service{Name: name}
	}
	s := Service{Name: name, Installed: true, Namespace: own.key.Namespace, Version: own.version, Updating: own.updating, Until: own.created}
	for _, lease := range leases {
		if kit.KeyOf(lease) != own.key || lease.Spec.RenewTime == nil {
			continue
		}
		s.Running = kit.LeaseRemaining(lease, now) > 0
		s.HandingOver = ptr.Deref(lease.Spec.HolderIdentity, "") == "" && own.replicas > 0 && own.ready > 0
		renewed := lease.Spec.RenewTime.Time
		if end := renewed.Add(kit.LeaseRemaining(lease, renewed)); end.After(s.Until) {
			s.Until = end
		}
	}
	if !s.Running {
		s.Problem = own.problem()
	}
	return s
}

func (d deployment) problem() string {
	switch {
	case d.replicas == 0:
		return fmt.Sprintf("Deployment %s is scaled to 0", d.key)
	case d.failure != "":
		return fmt.Sprintf("Deployment %s can't create a pod: %s", d.key, d.failure)
	}
	return fmt.Sprintf("no pod holds its Lease; see kubectl -n %s describe pods -l %s=%s", d.key.Namespace, v1alpha1.ServiceLabel, d.key.Name)
}
