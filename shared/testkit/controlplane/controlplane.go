// Package controlplane runs a real etcd, API server, controller manager and scheduler on loopback, without root.
package controlplane

import (
	"context"
	"fmt"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"sync"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/kubernetes"

	"shoal.dev/shared/testkit/process"
	"shoal.dev/shared/testkit/programs"
)

const (
	etcd              = "etcd"
	apiServer         = "kube-apiserver"
	controllerManager = "kube-controller-manager"
	scheduler         = "kube-scheduler"

	// etcdSocket is a file in the state folder, so only this user can reach etcd. etcd insists on the port.
	etcdSocket = "unix://etcd:0"

	startTimeout = 3 * time.Minute
)

// Plane is a running control plane.
type Plane struct {
	dir, state string
	address    string
	authority  []byte
	tokens     map[string]string

	mu      sync.Mutex
	running map[string]*process.Process
	failed  chan error
}

// Start keeps its state in dir/control-plane, its logs in dir/logs, and the audit log in dir/audit.log.
func Start(ctx context.Context, dir string) (*Plane, error) {
	p := &Plane{
		dir: dir, state: filepath.Join(dir, "control-plane"),
		tokens: map[string]string{}, running: map[string]*process.Process{}, failed: make(chan error, 1),
	}
	if err := p.start(ctx); err != nil {
		p.Close()
		return nil, err
	}
	return p, nil
}

func (p *Plane) start(ctx context.Context) (err error) {
	for _, dir := range []string{p.state, filepath.Join(p.dir, "logs")} {
		if err := os.MkdirAll(dir, 0o700); err != nil {
			return err
		}
	}
	if err := p.run(ctx, etcd, "--data-dir=data", "--unsafe-no-fsync", "--logger=zap", "--log-level=warn",
		"--listen-client-urls="+etcdSocket, "--advertise-client-urls="+etcdSocket, "--listen-peer-urls=unix://peer:0",
		"--heartbeat-interval=20", "--election-timeout=100", "--quota-backend-bytes=8000000000"); err != nil {
		return err
	}
	if err := p.writeFiles(); err != nil {
		return err
	}
	// Another process can take the port before the API server does.
	for range 3 {
		if p.address, err = process.FreeAddress(); err != nil {
			return err
		}
		if err = p.StartAPIServer(ctx); err == nil || !strings.Contains(err.Error(), "address already in use") {
			break
		}
	}
	if err != nil {
		return err
	}
	if err := p.runClient(ctx, scheduler, Scheduler); err != nil {
		return err
	}
	if err := p.RestartControllerManager(ctx); err != nil {
		return err
	}
	// No pod is admitted before its service account exists.
	return p.await(ctx, func(ctx context.Context, client kubernetes.Interface) error {
		_, err := client.CoreV1().ServiceAccounts("default").Get(ctx, "default", metav1.GetOptions{})
		return err
	})
}

// AuditLog is the path of the API server's audit log.
func (p *Plane) AuditLog() string { return filepath.Join(p.dir, "audit.log") }

// StartAPIServer ends an outage that StopAPIServer began, and returns once the server is ready.
func (p *Plane) StartAPIServer(ctx context.Context) error {
	host, port, err := net.SplitHostPort(p.address)
	if err != nil {
		return err
	}
	if err := p.run(ctx, apiServer, "--etcd-servers="+etcdSocket,
		"--bind-address="+host, "--advertise-address="+host, "--secure-port="+port, "--endpoint-reconciler-type=none",
		"--tls-cert-file=serving.crt", "--tls-private-key-file=serving.key",
		"--token-auth-file=tokens.csv", "--authorization-mode=RBAC", "--allow-privileged",
		// As on OpenShift: setting blockOwnerDeletion takes a right to the owner's finalizers.
		"--enable-admission-plugins=OwnerReferencesPermissionEnforcement",
		"--service-account-issuer=https://kubernetes.default.svc",
		"--service-account-key-file=signing.key", "--service-account-signing-key-file=signing.key",
		"--service-cluster-ip-range=198.18.0.0/17", "--egress-selector-config-file=egress.yaml",
		"--audit-policy-file=audit.yaml", "--audit-log-path="+p.AuditLog(), "--audit-log-maxsize=1000000",
	); err != nil {
		return err
	}
	return p.await(ctx, func(ctx context.Context, client kubernetes.Interface) error {
		return client.CoreV1().RESTClient().Get().AbsPath("/readyz").Do(ctx).Error()
	})
}

// StopAPIServer kills the API server, to play an outage.
func (p *Plane) StopAPIServer() { p.stop(apiServer) }

// RestartControllerManager makes the garbage collector and quotas see new CRDs now, not at their next look in 30 s.
func (p *Plane) RestartControllerManager(ctx context.Context) error {
	return p.runClient(ctx, controllerManager, ControllerManager,
		"--root-ca-file=serving.crt", "--service-account-private-key-file=signing.key",
		// Simulated nodes send no heartbeats. Their taints still follow their conditions.
		"--node-monitor-grace-period=8760h", "--node-startup-grace-period=8760h",
		// The TTL controller would rewrite every Node as the cluster grows, for real kubelets' caches.
		"--controllers=*,-ttl-controller")
}

func (p *Plane) runClient(ctx context.Context, name, user string, args ...string) error {
	kubeconfig := filepath.Join(p.state, name+".kubeconfig")
	if err := WriteKubeconfig(kubeconfig, p.Config(user), ""); err != nil {
		return err
	}
	return p.run(ctx, name, append(args, "--kubeconfig="+kubeconfig,
		"--leader-elect=false", "--secure-port=0", "--kube-api-qps=5000", "--kube-api-burst=10000")...)
}

// run starts a program in place of any earlier run of it.
func (p *Plane) run(ctx context.Context, name string, args ...string) error {
	path, err := programs.Path(ctx, name)
	if err != nil {
		return err
	}
	p.stop(name)
	cmd := exec.Command(path, args...)
	cmd.Dir = p.state
	// Memory is cheaper here than the collector's CPU time. The user's ETCD_* and proxy variables stay out.
	cmd.Env = []string{"GOGC=300"}
	log := filepath.Join(p.dir, "logs", name+".log")
	child, err := process.Start(cmd, log)
	if err != nil {
		return err
	}
	p.mu.Lock()
	defer p.mu.Unlock()
	p.running[name] = child
	go func() {
		code := child.Wait()
		p.mu.Lock()
		defer p.mu.Unlock()
		if p.running[name] == child && len(p.failed) == 0 {
			p.failed <- fmt.Errorf("%s exited with code %d:\n%s", name, code, process.Tail(log, 10))
		}
	}()
	return nil
}

func (p *Plane) stop(name string) {
	p.mu.Lock()
	child := p.running[name]
	delete(p.running, name)
	p.mu.Unlock()
	if child != nil {
		child.Stop(0)
	}
}

func (p *Plane) await(ctx context.Context, check func(context.Context, kubernetes.Interface) error) error {
	client, err := kubernetes.NewForConfig(p.Config(Admin))
	if err != nil {
		return err
	}
	ctx, cancel := context.WithTimeout(ctx, startTimeout)
	defer cancel()
	for {
		err := check(ctx, client)
		if err == nil {
			return nil
		}
		select {
		case err := <-p.failed:
			return err
		case <-ctx.Done():
			return fmt.Errorf("the control plane did not become ready: %w", err)
		case <-time.After(100 * time.Millisecond):
		}
	}
}

// Failed delivers an error when one of the programs ends by itself.
func (p *Plane) Failed() <-chan error { return p.failed }

// PIDs maps each running program to its process id.
func (p *Plane) PIDs() map[string]int {
	p.mu.Lock()
	defer p.mu.Unlock()
	pids := map[string]int{}
	for name, child := range p.running {
		pids[name] = child.PID()
	}
	return pids
}

// Close kills the programs. Their state is not meant to be used again.
func (p *Plane) Close() {
	for _, name := range []string{scheduler, controllerManager, apiServer, etcd} {
		p.stop(name)
	}
}
