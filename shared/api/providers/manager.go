package providers

// Manager sets flags of the container named manager, or else of the first. Durations are written as 90s or 10m.
type Manager struct {
	// --sync-period, a duration.
	SyncPeriod     string          `json:"syncPeriod,omitempty"`
	LeaderElection *LeaderElection `json:"leaderElection,omitempty"`
	// --namespace
	CacheNamespace string `json:"cacheNamespace,omitempty"`
	// Providers have no flag for this, so it only brings a warning.
	GracefulShutDown string      `json:"gracefulShutDown,omitempty"`
	Controller       *Controller `json:"controller,omitempty"`
	Metrics          Metrics     `json:"metrics,omitempty,omitzero"`
	Health           Probes      `json:"health,omitempty,omitzero"`
	Webhook          Webhook     `json:"webhook,omitempty,omitzero"`
	// --profiler-address
	ProfilerAddress string `json:"profilerAddress,omitempty"`
	// --max-concurrent-reconciles
	// +kubebuilder:validation:Minimum=1
	MaxConcurrentReconciles int `json:"maxConcurrentReconciles,omitempty"`
	// --v, unless it is 1.
	// +kubebuilder:default=1
	// +kubebuilder:validation:Minimum=0
	Verbosity *int `json:"verbosity,omitempty"`
	// Merged over the release's --feature-gates.
	FeatureGates map[string]bool `json:"featureGates,omitempty"`
	// Further flags, with their dashes. The container must not have them yet.
	AdditionalArgs map[string]string `json:"additionalArgs,omitempty"`
}

// LeaderElection sets the --leader-elect flags. The others count only when leaderElect is true.
type LeaderElection struct {
	LeaderElect       *bool  `json:"leaderElect,omitempty"`
	LeaseDuration     string `json:"leaseDuration,omitempty"`
	RenewDeadline     string `json:"renewDeadline,omitempty"`
	RetryPeriod       string `json:"retryPeriod,omitempty"`
	ResourceName      string `json:"resourceName,omitempty"`
	ResourceNamespace string `json:"resourceNamespace,omitempty"`
	// Providers have no flag for this, so it only brings a warning.
	ResourceLock string `json:"resourceLock,omitempty"`
}

// Controller sets flags of the provider's controllers.
type Controller struct {
	// Each entry becomes --<key in lower case>-concurrency.
	GroupKindConcurrency map[string]int `json:"groupKindConcurrency,omitempty"`
	// Providers have no flag for this, so it only brings a warning.
	CacheSyncTimeout *int64 `json:"cacheSyncTimeout,omitempty"`
	// Providers have no flag for this, so it only brings a warning.
	RecoverPanic *bool `json:"recoverPanic,omitempty"`
}

// Metrics says where the provider serves metrics.
type Metrics struct {
	// --metrics-bind-addr
	BindAddress string `json:"bindAddress,omitempty"`
	// --diagnostics-address
	DiagnosticsAddress string `json:"diagnosticsAddress,omitempty"`
	// --insecure-diagnostics, when true.
	InsecureDiagnostics bool `json:"insecureDiagnostics,omitempty"`
}

// Probes says where the provider answers probes.
type Probes struct {
	// --health-addr
	HealthProbeBindAddress string `json:"healthProbeBindAddress,omitempty"`
	// The path of the readiness probe, without its first slash.
	ReadinessEndpointName string `json:"readinessEndpointName,omitempty"`
	// The path of the liveness probe, without its first slash.
	LivenessEndpointName string `json:"livenessEndpointName,omitempty"`
}

// Webhook says where the provider serves its webhooks.
type Webhook struct {
	// --webhook-port
	Port *int `json:"port,omitempty"`
	// --webhook-host
	Host string `json:"host,omitempty"`
	// --webhook-cert-dir
	CertDir string `json:"certDir,omitempty"`
}
