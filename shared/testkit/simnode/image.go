package simnode

import (
	"context"
	"net/url"
	"os"
	"path/filepath"

	corev1 "k8s.io/api/core/v1"
)

// ImageDir is the folder that holds an image's files. An image that has none is empty.
func (k *Kubelet) ImageDir(image string) string {
	return filepath.Join(k.options.Dir, "images", url.PathEscape(image))
}

// AddImage adds files to an image, by path and content. All of them are executable.
func (k *Kubelet) AddImage(image string, files map[string]string) error {
	for path, content := range files {
		if err := writeFile(inRoot(k.ImageDir(image), path), []byte(content), 0o755); err != nil {
			return err
		}
	}
	return nil
}

// Behavior is how an image acts. By default it pulls, and a container that is no Shoal command
// keeps running under restartPolicy Always, and otherwise exits with 0 at once.
type Behavior struct {
	// PullError, if set, is why the image can't be pulled.
	PullError string
	// Unready keeps its containers from becoming ready.
	Unready bool
	// Play stands in for a container that doesn't run as a process. Its context ends when the container must stop.
	Play Play
}

// Play acts a container's part, and returns its exit code and termination message. It must not change the pod.
type Play func(ctx context.Context, pod *corev1.Pod) (exitCode int, message string)

// Exit plays a container that ends at once.
func Exit(code int, message string) Play {
	return func(context.Context, *corev1.Pod) (int, string) { return code, message }
}

// KeepRunning plays a container that runs until it is stopped.
func KeepRunning(ctx context.Context, _ *corev1.Pod) (int, string) {
	<-ctx.Done()
	return 0, ""
}

// SetBehavior changes how an image acts, also for pods that are waiting for it.
func (k *Kubelet) SetBehavior(image string, behavior Behavior) {
	k.mu.Lock()
	k.behaviors[image] = behavior
	k.mu.Unlock()
	k.wakePodsOn("")
}

func (k *Kubelet) behavior(image string) Behavior {
	k.mu.Lock()
	defer k.mu.Unlock()
	return k.behaviors[image]
}

// inRoot is where a container's or node's path is on this machine. No ".." leads out of the root.
func inRoot(root, path string) string { return filepath.Join(root, filepath.Clean("/"+path)) }

// writeFile replaces a file in one step, as the kubelet does, unless it already has that content.
func writeFile(path string, content []byte, mode os.FileMode) error {
	if old, err := os.ReadFile(path); err == nil && string(old) == string(content) {
		return nil
	}
	if err := os.MkdirAll(filepath.Dir(path), 0o755); err != nil {
		return err
	}
	if err := os.WriteFile(path+"..new", content, mode); err != nil {
		return err
	}
	return os.Rename(path+"..new", path)
}
