package simhost

import (
	"context"
	"encoding/json"
	"errors"
	"net"
	"time"

	"google.golang.org/grpc"
	cri "k8s.io/cri-api/pkg/apis/runtime/v1"
)

// cycleRuntime stops and starts the runtime's process, and fails as systemd's job would.
func (h *Host) cycleRuntime() error {
	h.stopRuntime()
	h.changed()
	defer h.changed()
	h.jobs.Lock()
	defer h.jobs.Unlock()
	ctx, cancel := context.WithTimeout(h.ctx, h.options.StartTimeout)
	defer cancel()
	h.mu.Lock()
	h.abortStart = cancel
	h.mu.Unlock()

	var config *runtimeConfig
	var fault error
	if h.options.Distribution == CRIO {
		config, fault = h.loadCRIO()
	} else {
		config, fault = h.loadContainerd(ctx)
	}

	h.mu.Lock()
	defer h.mu.Unlock()
	h.halt()
	if h.fault = errors.Join(fault, h.ctx.Err()); h.fault != nil && !errors.Is(fault, errPlugin) {
		return h.fault
	}
	listener, err := h.listen(h.layout.socket)
	if err != nil {
		h.fault = err
		return err
	}
	server := grpc.NewServer()
	if config != nil {
		cri.RegisterRuntimeServiceServer(server, &runtimeService{host: h, config: config})
	}
	h.server, h.config, h.startedAt = server, config, time.Now()
	go func() { _ = server.Serve(newProcessListener(listener)) }()
	return nil
}

// processListener ends its connections when it closes, as a process that exits does. gRPC's
// Stop would wait two minutes for a client that has connected and then been frozen.
type processListener struct {
	net.Listener
	alive context.Context
	exit  context.CancelFunc
}

func newProcessListener(listener net.Listener) processListener {
	alive, exit := context.WithCancel(context.Background())
	return processListener{listener, alive, exit}
}

func (l processListener) Accept() (net.Conn, error) {
	conn, err := l.Listener.Accept()
	if err == nil {
		context.AfterFunc(l.alive, func() { _ = conn.Close() })
	}
	return conn, err
}

func (l processListener) Close() error {
	l.exit()
	return l.Listener.Close()
}

func (h *Host) stopRuntime() {
	h.mu.Lock()
	if h.abortStart != nil {
		h.abortStart()
	}
	h.mu.Unlock()
	h.jobs.Lock()
	defer h.jobs.Unlock()
	h.mu.Lock()
	defer h.mu.Unlock()
	h.halt()
	h.fault = nil
}

func (h *Host) halt() {
	if h.server != nil {
		h.server.Stop()
	}
	h.server, h.config = nil, nil
}

func (h *Host) changed() {
	if h.options.OnChange != nil && h.ctx.Err() == nil {
		h.options.OnChange()
	}
}

type runtimeService struct {
	cri.UnimplementedRuntimeServiceServer
	host   *Host
	config *runtimeConfig
}

func (s *runtimeService) Version(context.Context, *cri.VersionRequest) (*cri.VersionResponse, error) {
	return &cri.VersionResponse{Version: "0.1.0", RuntimeName: s.host.runtimeName(), RuntimeVersion: s.host.options.Version, RuntimeApiVersion: "v1"}, nil
}

func (s *runtimeService) Status(_ context.Context, request *cri.StatusRequest) (*cri.StatusResponse, error) {
	response := &cri.StatusResponse{Status: &cri.RuntimeStatus{Conditions: []*cri.RuntimeCondition{
		{Type: cri.RuntimeReady, Status: true}, {Type: cri.NetworkReady, Status: true},
	}}}
	isCRIO := s.host.options.Distribution == CRIO
	if s.host.atLeast("2.0") || (isCRIO && s.host.atLeast("1.30")) {
		response.RuntimeHandlers = []*cri.RuntimeHandler{{Name: ""}}
		for name := range s.config.Runtimes {
			response.RuntimeHandlers = append(response.RuntimeHandlers, &cri.RuntimeHandler{Name: name})
		}
	}
	if request.GetVerbose() && !isCRIO {
		config, err := json.Marshal(table{"containerd": s.config})
		if err != nil {
			return nil, err
		}
		response.Info = map[string]string{"config": string(config)}
	}
	return response, nil
}

func (h *Host) listSandboxes() []Sandbox {
	h.mu.Lock()
	defer h.mu.Unlock()
	return h.sandboxes
}

func (s *runtimeService) ListPodSandbox(_ context.Context, request *cri.ListPodSandboxRequest) (*cri.ListPodSandboxResponse, error) {
	response := &cri.ListPodSandboxResponse{}
	for _, sandbox := range s.host.listSandboxes() {
		item := &cri.PodSandbox{Id: sandbox.ID, RuntimeHandler: sandbox.Handler, Metadata: &cri.PodSandboxMetadata{Namespace: sandbox.Namespace, Name: sandbox.Name}}
		if sandbox.Stopped {
			item.State = cri.PodSandboxState_SANDBOX_NOTREADY
		}
		if wanted := request.GetFilter().GetState(); wanted == nil || wanted.GetState() == item.GetState() {
			response.Items = append(response.Items, item)
		}
	}
	return response, nil
}

func (s *runtimeService) ListContainers(context.Context, *cri.ListContainersRequest) (*cri.ListContainersResponse, error) {
	response := &cri.ListContainersResponse{}
	for _, sandbox := range s.host.listSandboxes() {
		for _, id := range sandbox.Containers {
			response.Containers = append(response.Containers, &cri.Container{Id: id, PodSandboxId: sandbox.ID})
		}
	}
	return response, nil
}
