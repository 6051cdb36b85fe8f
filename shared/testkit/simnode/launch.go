package simnode

import (
	"errors"
	"io/fs"
	"net"
	"os"
	"os/exec"
	"path"
	"path/filepath"
	"slices"
	"strconv"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/client-go/rest"

	"shoal.dev/shared/testkit/controlplane"
	"shoal.dev/shared/testkit/process"
)

const (
	serviceAccountDir = "/var/run/secrets/kubernetes.io/serviceaccount"
	// The kubelet's limits on a termination message, and on one taken from the log.
	maxMessageBytes, maxLogBytes, maxLogLines = 4096, 2048, 80
)

// launch runs a container as a local process.
func (w *podWorker) launch(pod *corev1.Pod, c *container, r *run, binary string) error {
	r.root = filepath.Join(w.dir, strconv.Itoa(c.index))
	if err := w.layOutRoot(pod, c, r.root, binary); err != nil {
		return err
	}
	variables, err := w.variables(pod, c)
	if err != nil {
		return err
	}
	var args []string
	var listenPort string
	for _, arg := range slices.Concat(c.spec.Command, c.spec.Args) {
		arg = rebaseArgument(r.root, expand(arg, variables))
		if address, ok := strings.CutPrefix(arg, "--listen="); ok {
			if _, listenPort, err = net.SplitHostPort(address); err != nil {
				return err
			}
			if r.address, err = process.FreeAddress(); err != nil {
				return err
			}
			arg = "--listen=" + r.address
		}
		args = append(args, arg)
	}
	if !filepath.IsAbs(args[0]) {
		args[0] = binary
	}

	cmd := exec.Command(args[0], args[1:]...)
	cmd.Dir = inRoot(r.root, c.spec.WorkingDir)
	if cmd.Env, err = w.environ(pod, r.root, variables); err != nil {
		return err
	}
	log := w.kubelet.LogFile(pod, c.spec.Name)
	if r.process, err = process.Start(cmd, log); err != nil {
		r.exitCode, r.message = 128, "failed to create containerd task: "+err.Error()
		close(r.done)
		return nil //nolint:nilerr // As on a real node, this is the container's exit.
	}
	go func() {
		r.exitCode = r.process.Wait()
		r.message = terminationMessage(&c.spec, r, log)
		close(r.done)
		w.wake()
	}()
	w.probe(&c.spec, r, listenPort)
	return nil
}

// layOutRoot gives each run the image's files afresh, as a container runtime does.
func (w *podWorker) layOutRoot(pod *corev1.Pod, c *container, root, binary string) error {
	if err := os.RemoveAll(root); err != nil {
		return err
	}
	if err := os.CopyFS(root, os.DirFS(w.kubelet.ImageDir(c.spec.Image))); err != nil && !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	if err := errors.Join(
		writeFile(inRoot(root, c.spec.TerminationMessagePath), nil, 0o666),
		os.MkdirAll(inRoot(root, "/tmp"), 0o755),
		os.MkdirAll(inRoot(root, c.spec.WorkingDir), 0o755),
	); err != nil {
		return err
	}
	// Shoal's images have their binary at the top. Anywhere else, the pod must have put it there.
	if command := c.spec.Command[0]; path.Dir(command) == "/" {
		if err := os.Symlink(binary, inRoot(root, command)); err != nil && !errors.Is(err, fs.ErrExist) {
			return err
		}
	}
	return w.mount(pod, c, root)
}

func (w *podWorker) environ(pod *corev1.Pod, root string, variables map[string]string) ([]string, error) {
	environ := []string{"PATH=" + os.Getenv("PATH"), "HOSTNAME=" + pod.Name, "HOME=" + root, "TMPDIR=" + inRoot(root, "/tmp")}
	if token, err := os.ReadFile(inRoot(root, serviceAccountDir+"/token")); err == nil {
		config := rest.CopyConfig(w.kubelet.config)
		config.BearerToken = string(token)
		if err := controlplane.WriteKubeconfig(root+".kubeconfig", config, pod.Namespace); err != nil {
			return nil, err
		}
		environ = append(environ, "KUBECONFIG="+root+".kubeconfig")
	}
	for name, value := range variables {
		environ = append(environ, name+"="+rebase(root, value))
	}
	return environ, nil
}

// rebase moves an absolute path under the container's root, and leaves any other text alone.
func rebase(root, value string) string {
	if !strings.HasPrefix(value, "/") {
		return value
	}
	return inRoot(root, value)
}

func rebaseArgument(root, arg string) string {
	if flag, value, ok := strings.Cut(arg, "="); ok && strings.HasPrefix(flag, "-") {
		return flag + "=" + rebase(root, value)
	}
	return rebase(root, arg)
}

func terminationMessage(spec *corev1.Container, r *run, log string) string {
	text, _ := os.ReadFile(inRoot(r.root, spec.TerminationMessagePath)) // No file is no message.
	message, limit := string(text), maxMessageBytes
	if message == "" && r.exitCode != 0 && spec.TerminationMessagePolicy == corev1.TerminationMessageFallbackToLogsOnError {
		message, limit = process.Tail(log, maxLogLines), maxLogBytes
	}
	return strings.ToValidUTF8(message[max(0, len(message)-limit):], "")
}
