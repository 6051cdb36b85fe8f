package kit

import (
	"context"
	"errors"
	"net/http"
	"os"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/uuid"
	coordinationclient "k8s.io/client-go/kubernetes/typed/coordination/v1"
	"k8s.io/client-go/tools/leaderelection"
	"k8s.io/client-go/tools/leaderelection/resourcelock"

	"shoal.dev/shared/api/v1alpha1"
)

// Long enough to outlast an API server's restart. A clean shutdown hands over without waiting.
const (
	leaseDuration = 35 * time.Second
	renewDeadline = 30 * time.Second
	retryPeriod   = 5 * time.Second
)

type election struct {
	service  *Service
	watchdog *leaderelection.HealthzAdaptor
}

func newElection(service *Service) *election {
	return &election{service, leaderelection.NewLeaderHealthzAdaptor(leaseDuration)}
}

// healthy fails for a leader that has stopped renewing and has not exited.
func (e *election) healthy(request *http.Request) error { return e.watchdog.Check(request) }

// lead works while it holds the Lease, and releases it only after the work has stopped.
func (e *election) lead(ctx context.Context) error {
	leases, err := coordinationclient.NewForConfigAndClient(e.service.Config, e.service.HTTP)
	if err != nil {
		return err
	}
	// With the pod's name, a container that restarts gets its own Lease back at once.
	identity := os.Getenv("POD_NAME")
	if identity == "" {
		identity = string(uuid.NewUUID())
	}
	elected := make(chan context.Context, 1)
	elector, err := leaderelection.NewLeaderElector(leaderelection.LeaderElectionConfig{
		Name: e.service.Name,
		Lock: &resourcelock.LeaseLock{
			LeaseMeta:  metav1.ObjectMeta{Namespace: e.service.Namespace, Name: e.service.Name},
			Labels:     map[string]string{v1alpha1.ServiceLabel: e.service.Name},
			Client:     leases,
			LockConfig: resourcelock.ResourceLockConfig{Identity: identity},
		},
		LeaseDuration: leaseDuration, RenewDeadline: renewDeadline, RetryPeriod: retryPeriod,
		ReleaseOnCancel: true,
		Callbacks: leaderelection.LeaderCallbacks{
			OnStartedLeading: func(term context.Context) { elected <- term },
			OnStoppedLeading: func() {},
		},
	})
	if err != nil {
		return err
	}
	e.watchdog.SetLeaderElection(elector)

	candidacy, resign := context.WithCancel(context.WithoutCancel(ctx))
	defer resign()
	worked := make(chan struct{})
	go func() {
		defer close(worked)
		defer resign()
		select {
		case <-ctx.Done():
		case <-candidacy.Done():
		case term := <-elected:
			term, stop := context.WithCancel(term)
			defer stop()
			context.AfterFunc(ctx, stop)
			e.service.Work(term)
		}
	}()
	elector.Run(candidacy)
	resign()
	<-worked
	if ctx.Err() == nil {
		return errors.New("lost the Lease")
	}
	return nil
}
