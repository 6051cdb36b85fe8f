package simnode

import (
	"fmt"
	"math"
	"regexp"
	"strconv"
	"strings"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/utils/ptr"
)

var reference = regexp.MustCompile(`\$\$|\$\([^)]*\)`)

// expand replaces $(NAME) where NAME is known, and $$ with $, as the kubelet does.
func expand(text string, variables map[string]string) string {
	return reference.ReplaceAllStringFunc(text, func(match string) string {
		if match == "$$" {
			return "$"
		}
		if value, known := variables[match[2:len(match)-1]]; known {
			return value
		}
		return match
	})
}

// variables resolves a container's envFrom and env.
func (w *podWorker) variables(pod *corev1.Pod, c *container) (map[string]string, error) {
	variables := map[string]string{}
	for _, from := range c.spec.EnvFrom {
		var data map[string]string
		var err error
		if ref := from.ConfigMapRef; ref != nil {
			data, err = w.configMap(pod, ref.Name, ref.Optional)
		} else if ref := from.SecretRef; ref != nil {
			data, err = w.secret(pod, ref.Name, ref.Optional)
		}
		if err != nil {
			return nil, err
		}
		for key, value := range data {
			variables[from.Prefix+key] = value
		}
	}
	for _, env := range c.spec.Env {
		if env.ValueFrom == nil {
			variables[env.Name] = expand(env.Value, variables)
			continue
		}
		value, found, err := w.valueFrom(pod, c, env.ValueFrom)
		if err != nil {
			return nil, fmt.Errorf("variable %s: %w", env.Name, err)
		}
		if found {
			variables[env.Name] = value
		}
	}
	return variables, nil
}

func (w *podWorker) valueFrom(pod *corev1.Pod, c *container, source *corev1.EnvVarSource) (value string, found bool, err error) {
	switch {
	case source.FieldRef != nil:
		value, err = w.field(pod, source.FieldRef.FieldPath)
		return value, true, err
	case source.ResourceFieldRef != nil:
		value, err = w.resourceField(pod, c, source.ResourceFieldRef)
		return value, true, err
	case source.ConfigMapKeyRef != nil:
		ref := source.ConfigMapKeyRef
		data, err := w.configMap(pod, ref.Name, ref.Optional)
		return lookUp(data, err, ref.Key, ref.Optional)
	case source.SecretKeyRef != nil:
		ref := source.SecretKeyRef
		data, err := w.secret(pod, ref.Name, ref.Optional)
		return lookUp(data, err, ref.Key, ref.Optional)
	}
	return "", false, fmt.Errorf("its source is not simulated: %s", source)
}

func lookUp(data map[string]string, err error, key string, optional *bool) (string, bool, error) {
	value, found := data[key]
	if err == nil && !found && !ptr.Deref(optional, false) {
		err = fmt.Errorf("couldn't find key %s", key)
	}
	return value, found, err
}

func (w *podWorker) field(pod *corev1.Pod, path string) (string, error) {
	path, key, _ := strings.Cut(strings.TrimSuffix(path, "']"), "['")
	switch {
	case path == "metadata.labels" && key != "":
		return pod.Labels[key], nil
	case path == "metadata.annotations" && key != "":
		return pod.Annotations[key], nil
	}
	value, known := map[string]string{
		"metadata.name": pod.Name, "metadata.namespace": pod.Namespace, "metadata.uid": string(pod.UID),
		"spec.nodeName": pod.Spec.NodeName, "spec.serviceAccountName": pod.Spec.ServiceAccountName,
		// The process is on this machine, whatever the pod's status says.
		"status.podIP": "127.0.0.1", "status.podIPs": "127.0.0.1", "status.hostIP": "127.0.0.1", "status.hostIPs": "127.0.0.1",
	}[path]
	if !known {
		return "", fmt.Errorf("field %s is not simulated", path)
	}
	return value, nil
}

func (w *podWorker) resourceField(pod *corev1.Pod, c *container, ref *corev1.ResourceFieldSelector) (string, error) {
	for _, other := range w.containers {
		if other.spec.Name == ref.ContainerName {
			c = other
		}
	}
	list, name, _ := strings.Cut(ref.Resource, ".")
	amount := c.spec.Resources.Requests[corev1.ResourceName(name)]
	if list == "limits" {
		if amount = c.spec.Resources.Limits[corev1.ResourceName(name)]; amount.IsZero() {
			node, err := w.kubelet.nodeCache.Get(pod.Spec.NodeName)
			if err != nil {
				return "", err
			}
			amount = node.Status.Allocatable[corev1.ResourceName(name)]
		}
	}
	divisor := 1.0
	if !ref.Divisor.IsZero() {
		divisor = ref.Divisor.AsApproximateFloat64()
	}
	return strconv.FormatFloat(math.Ceil(amount.AsApproximateFloat64()/divisor), 'f', 0, 64), nil
}

func (w *podWorker) configMap(pod *corev1.Pod, name string, optional *bool) (map[string]string, error) {
	object, err := w.kubelet.client.CoreV1().ConfigMaps(pod.Namespace).Get(w.ctx, name, metav1.GetOptions{})
	if err != nil {
		return nil, unlessOptional(err, optional)
	}
	data := asText(object.BinaryData)
	for key, value := range object.Data {
		data[key] = value
	}
	return data, nil
}

func (w *podWorker) secret(pod *corev1.Pod, name string, optional *bool) (map[string]string, error) {
	object, err := w.kubelet.client.CoreV1().Secrets(pod.Namespace).Get(w.ctx, name, metav1.GetOptions{})
	if err != nil {
		return nil, unlessOptional(err, optional)
	}
	return asText(object.Data), nil
}

func unlessOptional(err error, optional *bool) error {
	if apierrors.IsNotFound(err) && ptr.Deref(optional, false) {
		return nil
	}
	return err
}

func asText(data map[string][]byte) map[string]string {
	text := make(map[string]string, len(data))
	for key, value := range data {
		text[key] = string(value)
	}
	return text
}
