package kit

import (
	"context"
	"flag"
	"fmt"
	"log/slog"
	"os"
	"os/signal"
	"runtime/debug"
	"syscall"

	"k8s.io/client-go/tools/clientcmd"
)

type options struct {
	kubeconfig  string
	listen      string
	logLevel    slog.Level
	leaderElect bool
}

// Main runs a service until it is told to stop or loses its Lease, and then exits.
// The service declares its own flags with package flag before, and its watches and loops in setUp.
func Main(name string, setUp func(*Service) error) {
	var o options
	flag.StringVar(&o.kubeconfig, "kubeconfig", "", "kubeconfig `file`; otherwise KUBECONFIG, or the pod's service account")
	flag.StringVar(&o.listen, "listen", ":8080", "`address` of /healthz, /readyz and /metrics")
	flag.TextVar(&o.logLevel, "log-level", slog.LevelInfo, "debug, info, warn or error")
	flag.BoolVar(&o.leaderElect, "leader-elect", true, "work only while holding the service's Lease")
	flag.Parse()
	setUpLogging(name, o.logLevel)
	if os.Getenv("GOGC") == "" {
		// These heaps are a few megabytes, so collecting twice as often costs little.
		debug.SetGCPercent(50)
	}

	ctx, stop := signal.NotifyContext(context.Background(), syscall.SIGINT, syscall.SIGTERM)
	err := run(ctx, name, o, setUp)
	stopped := ctx.Err() != nil
	stop()
	if err != nil && !stopped {
		slog.Error("exiting", "error", err)
		os.Exit(1)
	}
}

func run(ctx context.Context, name string, o options, setUp func(*Service) error) error {
	flushSpans, err := setUpTracing(ctx, name)
	if err != nil {
		return err
	}
	defer flushSpans()

	service, err := connect(ctx, name, o.kubeconfig)
	if err != nil {
		return err
	}
	if err := setUp(service); err != nil {
		return err
	}
	election := newElection(service)
	stopServing, err := serve(o.listen, service, election.healthy)
	if err != nil {
		return err
	}
	defer stopServing()

	slog.Info("starting", "version", Version, "namespace", service.Namespace)
	if err := service.Start(ctx); err != nil {
		return err
	}
	if !o.leaderElect {
		service.Work(ctx)
		return nil
	}
	return election.lead(ctx)
}

func connect(ctx context.Context, name, kubeconfig string) (*Service, error) {
	rules := clientcmd.NewDefaultClientConfigLoadingRules()
	rules.ExplicitPath = kubeconfig
	if os.Getenv(clientcmd.RecommendedConfigPathEnvVar) == "" {
		// A controller that is run by mistake must not find the user's own cluster in ~/.kube.
		rules.Precedence = nil
	}
	loader := clientcmd.NewNonInteractiveDeferredLoadingClientConfig(rules, &clientcmd.ConfigOverrides{})
	config, err := loader.ClientConfig()
	if err != nil {
		return nil, fmt.Errorf("outside a pod, set --kubeconfig or KUBECONFIG: %w", err)
	}
	namespace, _, err := loader.Namespace()
	if err != nil {
		return nil, err
	}
	api, err := Connect(config, name)
	if err != nil {
		return nil, err
	}
	return NewService(ctx, api, namespace)
}
