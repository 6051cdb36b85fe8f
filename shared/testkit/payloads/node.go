package payloads

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"os/exec"
	"path"
	"path/filepath"
	"strconv"
	"strings"
	"syscall"

	systemd "github.com/coreos/go-systemd/v22/dbus"
	"github.com/godbus/dbus/v5"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/tools/clientcmd"
)

// node is what a payload can reach from its container.
type node struct {
	ctx  context.Context
	root string
	name string
	api  kubernetes.Interface
	// runtime is the Node's containerRuntimeVersion.
	runtime string
}

// connect refuses to run outside of a simulated container, whose files all lie beneath one folder.
func connect(root string, kind Kind) (*node, error) {
	if !filepath.IsAbs(root) || filepath.Clean(root) == "/" || os.Getenv("KUBECONFIG") == "" && kind != Staged {
		return nil, errors.New("a stand-in payload runs only on a simulated node, in a pod with a token")
	}
	if kind == Staged {
		// Its stages don't call the API.
		return &node{ctx: context.Background(), root: root, name: os.Getenv("NODE_NAME"), runtime: os.Getenv("CONTAINER_RUNTIME_VERSION")}, nil
	}
	config, err := clientcmd.BuildConfigFromFlags("", os.Getenv("KUBECONFIG"))
	if err != nil {
		return nil, err
	}
	n := &node{ctx: context.Background(), root: root, name: os.Getenv("NODE_NAME")}
	if n.api, err = kubernetes.NewForConfig(config); err != nil {
		return nil, err
	}
	object, err := n.api.CoreV1().Nodes().Get(n.ctx, n.name, metav1.GetOptions{})
	n.runtime = object.Status.NodeInfo.ContainerRuntimeVersion
	return n, err
}

// mount opens one of the container's volumes, and fails if the pod has none there.
func (n *node) mount(at string) (*os.Root, error) {
	dir, err := os.OpenRoot(filepath.Join(n.root, at))
	if err != nil {
		return nil, fmt.Errorf("%s is not mounted", at)
	}
	return dir, nil
}

// in works in a volume.
func (n *node) in(at string, work func(*os.Root) error) error {
	dir, err := n.mount(at)
	if err != nil {
		return err
	}
	defer dir.Close()
	return work(dir)
}

func write(dir *os.Root, name string, content []byte) error {
	return errors.Join(dir.MkdirAll(path.Dir(name), 0o755), dir.WriteFile(name, content, 0o644))
}

func exists(dir *os.Root, name string) bool {
	_, err := dir.Stat(name)
	return !errors.Is(err, fs.ErrNotExist)
}

func (n *node) crio() bool { return strings.HasPrefix(n.runtime, "cri-o") }

// label removes the label if the value is nil.
func (n *node) label(key string, value any) error {
	patch, _ := json.Marshal(map[string]any{"metadata": map[string]any{"labels": map[string]any{key: value}}})
	_, err := n.api.CoreV1().Nodes().Patch(n.ctx, n.name, types.MergePatchType, patch, metav1.PatchOptions{})
	return err
}

// restart stands in for nsenter and systemctl, through the agent's own mount of the host.
func (n *node) restart() error {
	dir, err := os.Open(filepath.Join(n.root, "shoal-host/run/systemd"))
	if err != nil {
		return err
	}
	defer dir.Close()
	manager, err := systemd.NewConnection(func() (*dbus.Conn, error) {
		// By descriptor, because a socket's path holds only 107 bytes.
		conn, err := dbus.Dial(fmt.Sprintf("unix:path=/proc/self/fd/%d/private", dir.Fd()))
		if err != nil {
			return nil, err
		}
		return conn, conn.Auth([]dbus.Auth{dbus.AuthExternal(strconv.Itoa(os.Getuid()))})
	})
	if err != nil {
		return err
	}
	defer manager.Close()
	for _, unit := range []string{"containerd.service", "crio.service", "rke2-server.service", "k3s-agent.service"} {
		result := make(chan string, 1)
		if _, unknown := manager.RestartUnitContext(n.ctx, unit, "replace", result); unknown != nil {
			continue
		}
		if <-result != "done" {
			return fmt.Errorf("the job for %s failed", unit)
		}
		return nil
	}
	return errors.New("this distribution is not simulated")
}

// sleep is how the scripts end.
func sleep() error {
	program, err := exec.LookPath("sleep")
	if err != nil {
		return err
	}
	return syscall.Exec(program, []string{"sleep", "100000"}, nil)
}

// all runs the steps until one fails, as a script under errexit does.
func all(steps ...func() error) error {
	for _, step := range steps {
		if err := step(); err != nil {
			return err
		}
	}
	return nil
}
