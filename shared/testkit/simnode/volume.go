package simnode

import (
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	authenticationv1 "k8s.io/api/authentication/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/utils/ptr"
)

const (
	// refreshPeriod is how soon a running container sees a changed ConfigMap or Secret. A real kubelet takes a minute.
	refreshPeriod = 2 * time.Second
	// tokenSeconds outlasts any run, so tokens are never renewed.
	tokenSeconds = 30 * 24 * 60 * 60
)

// mount links a container's volumes into its root.
func (w *podWorker) mount(pod *corev1.Pod, c *container, root string) error {
	// Deepest first, so that no link is ever made inside another volume.
	mounts := slices.SortedFunc(slices.Values(c.spec.VolumeMounts), func(a, b corev1.VolumeMount) int {
		return cmp.Compare(inRoot(root, b.MountPath), inRoot(root, a.MountPath))
	})
	var targets []string
	for _, mount := range mounts {
		source, err := w.prepareVolume(pod, volumeOf(pod, mount))
		if err == nil && mount.SubPath != "" {
			source = inRoot(source, mount.SubPath)
			if _, missing := os.Stat(source); missing != nil {
				err = os.MkdirAll(source, 0o755)
			}
		}
		target := inRoot(root, mount.MountPath)
		if err == nil {
			err = link(source, target, targets)
		}
		if err != nil {
			return fmt.Errorf("volume %s: %w", mount.Name, err)
		}
		targets = append(targets, target)
	}
	return nil
}

func volumeOf(pod *corev1.Pod, mount corev1.VolumeMount) corev1.Volume {
	return pod.Spec.Volumes[slices.IndexFunc(pod.Spec.Volumes, func(v corev1.Volume) bool { return v.Name == mount.Name })]
}

// link makes target show source. Where other volumes are mounted beneath target, it links entry by entry.
func link(source, target string, mounted []string) error {
	if slices.Contains(mounted, target) {
		return nil
	}
	if !slices.ContainsFunc(mounted, func(other string) bool { return strings.HasPrefix(other, target+"/") }) {
		return errors.Join(os.RemoveAll(target), os.MkdirAll(filepath.Dir(target), 0o755), os.Symlink(source, target))
	}
	entries, err := os.ReadDir(source)
	for _, entry := range entries {
		err = errors.Join(err, link(filepath.Join(source, entry.Name()), filepath.Join(target, entry.Name()), mounted))
	}
	return err
}

// prepareVolume returns the volume's place on this machine, with its content up to date.
func (w *podWorker) prepareVolume(pod *corev1.Pod, volume corev1.Volume) (string, error) {
	dir := filepath.Join(w.dir, "volumes", volume.Name)
	switch sources := projections(volume); {
	case volume.HostPath != nil:
		return prepareHostPath(w.kubelet.Root(pod.Spec.NodeName), volume.HostPath)
	case volume.PersistentVolumeClaim != nil:
		dir = filepath.Join(w.kubelet.options.Dir, "claims", pod.Namespace, volume.PersistentVolumeClaim.ClaimName)
	case sources != nil:
		return dir, w.project(pod, sources, dir)
	case volume.EmptyDir == nil:
		return "", errors.New("its type is not simulated")
	}
	return dir, os.MkdirAll(dir, 0o755)
}

func prepareHostPath(nodeRoot string, source *corev1.HostPathVolumeSource) (string, error) {
	path := inRoot(nodeRoot, source.Path)
	if err := os.MkdirAll(nodeRoot, 0o755); err != nil {
		return "", err
	}
	// os.Root refuses a link that leads off the node.
	root, err := os.OpenRoot(nodeRoot)
	if err != nil {
		return "", err
	}
	defer root.Close()
	name := "." + filepath.Clean("/"+source.Path)
	if _, err = root.Stat(name); errors.Is(err, fs.ErrNotExist) {
		switch ptr.Deref(source.Type, "") {
		case corev1.HostPathUnset, corev1.HostPathDirectoryOrCreate:
			err = root.MkdirAll(name, 0o755)
		case corev1.HostPathFileOrCreate:
			err = root.WriteFile(name, nil, 0o644)
		}
	}
	return path, err
}

// projections expresses each volume that is made of API objects as a projected one.
func projections(volume corev1.Volume) []corev1.VolumeProjection {
	switch {
	case volume.Projected != nil:
		return volume.Projected.Sources
	case volume.ConfigMap != nil:
		v := volume.ConfigMap
		return []corev1.VolumeProjection{{ConfigMap: &corev1.ConfigMapProjection{LocalObjectReference: v.LocalObjectReference, Items: v.Items, Optional: v.Optional}}}
	case volume.Secret != nil:
		v, name := volume.Secret, corev1.LocalObjectReference{Name: volume.Secret.SecretName}
		return []corev1.VolumeProjection{{Secret: &corev1.SecretProjection{LocalObjectReference: name, Items: v.Items, Optional: v.Optional}}}
	case volume.DownwardAPI != nil:
		return []corev1.VolumeProjection{{DownwardAPI: &corev1.DownwardAPIProjection{Items: volume.DownwardAPI.Items}}}
	}
	return nil
}

// project makes dir hold exactly the sources' files. All are executable, whatever their mode in the spec.
func (w *podWorker) project(pod *corev1.Pod, sources []corev1.VolumeProjection, dir string) error {
	files := map[string]string{}
	for _, source := range sources {
		more, err := w.files(pod, source)
		if err != nil {
			return err
		}
		maps.Copy(files, more)
	}
	err := os.MkdirAll(dir, 0o755)
	for name, content := range files {
		err = errors.Join(err, writeFile(inRoot(dir, name), []byte(content), 0o755))
	}
	return errors.Join(err, fs.WalkDir(os.DirFS(dir), ".", func(name string, entry fs.DirEntry, err error) error {
		if _, wanted := files[name]; err != nil || wanted || entry.IsDir() {
			return err
		}
		return os.Remove(filepath.Join(dir, name))
	}))
}

func (w *podWorker) files(pod *corev1.Pod, source corev1.VolumeProjection) (map[string]string, error) {
	switch {
	case source.ConfigMap != nil:
		data, err := w.configMap(pod, source.ConfigMap.Name, source.ConfigMap.Optional)
		return selectItems(data, err, source.ConfigMap.Items, source.ConfigMap.Optional)
	case source.Secret != nil:
		data, err := w.secret(pod, source.Secret.Name, source.Secret.Optional)
		return selectItems(data, err, source.Secret.Items, source.Secret.Optional)
	case source.ServiceAccountToken != nil:
		token, err := w.token(pod, source.ServiceAccountToken.Audience)
		return map[string]string{source.ServiceAccountToken.Path: token}, err
	case source.DownwardAPI != nil:
		files := map[string]string{}
		for _, item := range source.DownwardAPI.Items {
			value, _, err := w.valueFrom(pod, w.containers[0], &corev1.EnvVarSource{FieldRef: item.FieldRef, ResourceFieldRef: item.ResourceFieldRef})
			if err != nil {
				return nil, err
			}
			files[item.Path] = value
		}
		return files, nil
	}
	return nil, errors.New("one of its sources is not simulated")
}

func selectItems(data map[string]string, err error, items []corev1.KeyToPath, optional *bool) (map[string]string, error) {
	if err != nil || len(items) == 0 {
		return data, err
	}
	files := map[string]string{}
	for _, item := range items {
		value, found, err := lookUp(data, nil, item.Key, optional)
		if err != nil {
			return nil, err
		}
		if found {
			files[filepath.Clean(item.Path)] = value
		}
	}
	return files, nil
}

// token is bound to the pod, so it stops working when the pod is gone.
func (w *podWorker) token(pod *corev1.Pod, audience string) (string, error) {
	if token, known := w.tokens[audience]; known {
		return token, nil
	}
	request := &authenticationv1.TokenRequest{Spec: authenticationv1.TokenRequestSpec{
		ExpirationSeconds: ptr.To[int64](tokenSeconds),
		BoundObjectRef:    &authenticationv1.BoundObjectReference{APIVersion: "v1", Kind: "Pod", Name: pod.Name, UID: pod.UID},
	}}
	if audience != "" {
		request.Spec.Audiences = []string{audience}
	}
	request, err := w.kubelet.client.CoreV1().ServiceAccounts(pod.Namespace).CreateToken(w.ctx, pod.Spec.ServiceAccountName, request, metav1.CreateOptions{})
	if err != nil {
		return "", err
	}
	if w.tokens == nil {
		w.tokens = map[string]string{}
	}
	w.tokens[audience] = request.Status.Token
	return request.Status.Token, nil
}

// refreshVolumes shows a running process the changes to its ConfigMaps and Secrets.
func (w *podWorker) refreshVolumes(pod *corev1.Pod, c *container) {
	if c.run.process == nil {
		return
	}
	due := time.Since(c.run.refreshedAt) >= refreshPeriod
	if due {
		c.run.refreshedAt = time.Now()
	}
	for _, mount := range c.spec.VolumeMounts {
		volume := volumeOf(pod, mount)
		if projections(volume) == nil || mount.MountPath == serviceAccountDir {
			continue
		}
		if due {
			_, _ = w.prepareVolume(pod, volume) // As on a real node, a failure keeps the old files.
		}
		w.wakeAfter(time.Until(c.run.refreshedAt.Add(refreshPeriod)))
	}
}
