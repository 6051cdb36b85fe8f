package kit

import (
	"context"
	"runtime/debug"
	"sync"
	"sync/atomic"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/client-go/kubernetes/scheme"
	corev1client "k8s.io/client-go/kubernetes/typed/core/v1"
	"k8s.io/client-go/tools/record"
)

// Service is one process's watches and loops.
type Service struct {
	*API
	// Namespace is where the service runs, and holds its Lease.
	Namespace string

	lifetime context.Context
	events   record.EventRecorder
	loops    []*Loop
	ready    atomic.Bool

	mu       sync.Mutex
	started  bool
	watches  []func()
	unfilled []<-chan struct{}
}

// NewService is for programs and tests that want caches without [Main]. Its watches end with the context.
func NewService(ctx context.Context, api *API, namespace string) (*Service, error) {
	core, err := corev1client.NewForConfigAndClient(api.Config, api.HTTP)
	if err != nil {
		return nil, err
	}
	broadcaster := record.NewBroadcaster(record.WithContext(ctx))
	broadcaster.StartRecordingToSink(&corev1client.EventSinkImpl{Interface: core.Events("")})
	return &Service{
		API: api, Namespace: namespace, lifetime: ctx,
		events: broadcaster.NewRecorder(scheme.Scheme, corev1.EventSource{Component: api.Name}),
	}, nil
}

// Start starts the watches declared so far, and returns once their caches are filled.
func (s *Service) Start(ctx context.Context) error {
	s.mu.Lock()
	s.started = true
	watches, unfilled := s.watches, s.unfilled
	s.mu.Unlock()

	for _, watch := range watches {
		go watch()
	}
	for _, filled := range unfilled {
		select {
		case <-filled:
		case <-ctx.Done():
			return ctx.Err()
		}
	}
	// The first listing is a controller's largest burst of garbage.
	debug.FreeOSMemory()
	s.ready.Store(true)
	return nil
}

// Ready says whether the caches declared during set-up are filled.
func (s *Service) Ready() bool { return s.ready.Load() }

// Work runs the loops, and returns once the context has ended and they have stopped.
func (s *Service) Work(ctx context.Context) {
	leader.Set(1)
	defer leader.Set(0)
	var loops sync.WaitGroup
	for _, loop := range s.loops {
		loops.Go(func() { loop.run(ctx) })
	}
	<-ctx.Done()
	loops.Wait()
}

// Event records a normal Event on the object.
func (s *Service) Event(object runtime.Object, reason, message string) {
	s.events.Event(object, corev1.EventTypeNormal, reason, message)
}

// Warn records a warning Event on the object.
func (s *Service) Warn(object runtime.Object, reason, message string) {
	s.events.Event(object, corev1.EventTypeWarning, reason, message)
}

func (s *Service) startWatch(watch func(), filled <-chan struct{}) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.started {
		go watch()
		return
	}
	s.watches, s.unfilled = append(s.watches, watch), append(s.unfilled, filled)
}
