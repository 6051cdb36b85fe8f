// Package cri asks a node's container runtime what it serves and runs, and restarts it.
package cri

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net"
	"slices"
	"time"

	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/credentials/insecure"
	"google.golang.org/grpc/status"
	api "k8s.io/cri-api/pkg/apis/runtime/v1"

	"shoal.dev/services/runtime-rollout/internal/host"
	"shoal.dev/services/runtime-rollout/internal/systemd"
)

const (
	callTimeout = 20 * time.Second
	maxResponse = 64 << 20
)

// ErrNoService is final: containerd stays up without CRI when that plugin refuses its config.
var ErrNoService = errors.New("the runtime is up, but its CRI plugin failed to load")

// Runtime is a node's containerd or CRI-O.
type Runtime struct {
	Root *host.Root `json:"-"`
	// Unit is what systemd restarts to restart the runtime.
	Unit         string
	Socket       string
	StartTimeout time.Duration
}

// Status is what a ready runtime says of itself.
type Status struct {
	Version string
	// Handlers maps each handler to its settings as JSON, which only containerd tells.
	// It is empty for CRI-O before 1.30.
	Handlers map[string]string
	// Default is the handler of pods that name none. Only containerd tells.
	Default string
	// SystemdCgroup is the default handler's cgroup driver.
	SystemdCgroup bool
}

// Sandbox is a pod on the node.
type Sandbox struct {
	ID, Pod    string
	Live       bool
	Containers []string
}

// call connects anew, so that no back-off delays the first answer after a restart.
func (r Runtime) call(ctx context.Context, call func(context.Context, api.RuntimeServiceClient) error) error {
	conn, err := grpc.NewClient("passthrough:///localhost",
		grpc.WithTransportCredentials(insecure.NewCredentials()),
		grpc.WithContextDialer(func(ctx context.Context, _ string) (net.Conn, error) { return r.Root.Dial(ctx, r.Socket) }),
		grpc.WithDefaultCallOptions(grpc.MaxCallRecvMsgSize(maxResponse)))
	if err != nil {
		return err
	}
	defer conn.Close()
	ctx, cancel := context.WithTimeout(ctx, callTimeout)
	defer cancel()
	if err = call(ctx, api.NewRuntimeServiceClient(conn)); status.Code(err) == codes.Unimplemented {
		return ErrNoService
	}
	return err
}

// Status fails unless the runtime is ready.
func (r Runtime) Status(ctx context.Context) (Status, error) {
	var response *api.StatusResponse
	var version *api.VersionResponse
	err := r.call(ctx, func(ctx context.Context, client api.RuntimeServiceClient) (err error) {
		if version, err = client.Version(ctx, &api.VersionRequest{}); err != nil {
			return err
		}
		response, err = client.Status(ctx, &api.StatusRequest{Verbose: true})
		return err
	})
	if err != nil {
		return Status{}, err
	}
	for _, condition := range response.GetStatus().GetConditions() {
		if condition.GetType() == api.RuntimeReady && !condition.GetStatus() {
			return Status{}, fmt.Errorf("the runtime is not ready: %s", condition.GetMessage())
		}
	}
	return readStatus(version.GetRuntimeVersion(), response), nil
}

func readStatus(version string, response *api.StatusResponse) Status {
	var config struct {
		Containerd struct {
			DefaultRuntimeName string
			Runtimes           map[string]json.RawMessage
		}
	}
	var standard struct{ Options struct{ SystemdCgroup bool } }
	// The verbose part has no schema; what it lacks stays unknown.
	_ = json.Unmarshal([]byte(response.GetInfo()["config"]), &config)
	_ = json.Unmarshal(config.Containerd.Runtimes[config.Containerd.DefaultRuntimeName], &standard)
	handlers := map[string]string{}
	for _, handler := range response.GetRuntimeHandlers() {
		handlers[handler.GetName()] = ""
	}
	delete(handlers, "")
	for name, settings := range config.Containerd.Runtimes {
		handlers[name] = string(settings)
	}
	return Status{Version: version, Handlers: handlers, Default: config.Containerd.DefaultRuntimeName, SystemdCgroup: standard.Options.SystemdCgroup}
}

// Sandboxes lists the pods that run, or ran, under some handlers.
func (r Runtime) Sandboxes(ctx context.Context, handlers []string) ([]Sandbox, error) {
	var sandboxes []Sandbox
	err := r.call(ctx, func(ctx context.Context, client api.RuntimeServiceClient) error {
		pods, err := client.ListPodSandbox(ctx, &api.ListPodSandboxRequest{})
		if err != nil {
			return err
		}
		containers, err := client.ListContainers(ctx, &api.ListContainersRequest{})
		byPod := map[string][]string{}
		for _, container := range containers.GetContainers() {
			byPod[container.GetPodSandboxId()] = append(byPod[container.GetPodSandboxId()], container.GetId())
		}
		for _, pod := range pods.GetItems() {
			if slices.Contains(handlers, pod.GetRuntimeHandler()) {
				sandboxes = append(sandboxes, Sandbox{
					ID: pod.GetId(), Pod: pod.GetMetadata().GetNamespace() + "/" + pod.GetMetadata().GetName(),
					Live: pod.GetState() == api.PodSandboxState_SANDBOX_READY, Containers: byPod[pod.GetId()],
				})
			}
		}
		return err
	})
	if err != nil {
		return nil, fmt.Errorf("list sandboxes: %w", err)
	}
	return sandboxes, nil
}

// UnitState is the state of the runtime's unit.
func (r Runtime) UnitState(ctx context.Context) (systemd.State, error) {
	return systemd.Manager{Root: r.Root}.State(ctx, r.Unit)
}

// Restart returns once the runtime is ready again. Containers keep running meanwhile.
func (r Runtime) Restart(ctx context.Context) (Status, error) {
	ctx, cancel := context.WithTimeout(ctx, r.StartTimeout)
	defer cancel()
	if err := (systemd.Manager{Root: r.Root}).Restart(ctx, r.Unit, r.StartTimeout); err != nil {
		return Status{}, err
	}
	return r.Await(ctx)
}

// Await waits for a runtime that may be starting.
func (r Runtime) Await(ctx context.Context) (Status, error) {
	ctx, cancel := context.WithTimeout(ctx, r.StartTimeout)
	defer cancel()
	for pause := 10 * time.Millisecond; ; pause = min(2*pause, 500*time.Millisecond) {
		status, err := r.Status(ctx)
		if err == nil || errors.Is(err, ErrNoService) {
			return status, err
		}
		if state, _ := r.UnitState(ctx); state.Crashed() {
			return status, fmt.Errorf("%s exits when it starts", r.Unit)
		}
		select {
		case <-time.After(pause):
		case <-ctx.Done():
			return status, fmt.Errorf("%s was not ready within %s: %w", r.Unit, r.StartTimeout, err)
		}
	}
}
