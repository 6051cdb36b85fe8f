package distro

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"path"
	"regexp"
	"strings"

	"github.com/pelletier/go-toml/v2"
	"k8s.io/apimachinery/pkg/util/json"

	"shoal.dev/services/runtime-rollout/internal/tomledit"
	"shoal.dev/services/runtime-rollout/internal/verdict"
	"shoal.dev/shared/api/v1alpha1"
)

const (
	bundleVariable = "${BUNDLE}"
	runscType      = "io.containerd.runsc.v1"
	maxOptionDepth = 16
)

var shimName = regexp.MustCompile(`^containerd-shim-([A-Za-z0-9_-]+)-(v[0-9]+)$`)

// runcOptions is the schema of containerd's runc shim. containerd applies it only once a pod starts.
type runcOptions struct {
	NoPivotRoot, NoNewKeyring, SystemdCgroup                  bool
	ShimCgroup, BinaryName, Root, CriuImagePath, CriuWorkPath string
	IoUID, IoGID                                              uint32
}

// ConfigFile is where a handler's own config lies, inside the bundle's folder.
func ConfigFile(handler string) string { return ".shoal/" + handler + ".toml" }

func invalid(handler v1alpha1.Handler, format string, args ...any) error {
	return verdict.Failed("InvalidHandler", "handler %s: %w", handler.Name, fmt.Errorf(format, args...))
}

func (c containerd) render(sources []source, handler v1alpha1.Handler, wish Wish) (tables, config string, err error) {
	schema, err := c.schema(sources[0])
	if err != nil {
		return "", "", err
	}
	if (handler.Snapshotter != "" && !c.atLeast("1.7")) || !c.atLeast("1.6") {
		return "", "", verdict.Unfit("RuntimeTooOld", "handler %s: the node has containerd %s; Shoal needs 1.6, and 1.7 for a snapshotter", handler.Name, c.version)
	}
	kind, err := runtimeType(handler)
	if err != nil {
		return "", "", err
	}
	options, config, err := shimOptions(handler, kind, wish)
	if err != nil {
		return "", "", invalid(handler, "%w", err)
	}
	settings := tomledit.Table{"runtime_type": kind}
	if handler.Shim != "" {
		settings["runtime_path"] = path.Join(wish.Bundle, handler.Shim)
		// Some 1.x releases, such as Debian 12's 1.6.20, accept runtime_path and ignore it. All take a path as the
		// type, which otherwise only picks the schema of runc's options.
		if !c.atLeast("2.0") && kind != runcType {
			settings["runtime_type"] = settings["runtime_path"]
		}
	}
	if handler.Snapshotter != "" {
		settings["snapshotter"] = handler.Snapshotter
	}
	if len(handler.PodAnnotations) > 0 {
		settings["pod_annotations"] = handler.PodAnnotations
	}
	if handler.PrivilegedWithoutHostDevices {
		settings["privileged_without_host_devices"] = true
	}
	add := func(table tomledit.Path, values tomledit.Table) {
		text, failure := tomledit.Render(table, values)
		tables, err = tables+text, cmp.Or(err, failure)
	}
	add(handlerTable(schema.plugin, handler.Name), settings)
	if len(options) > 0 {
		add(append(handlerTable(schema.plugin, handler.Name), "options"), options)
	}
	if handler.Snapshotter != "" && schema.plugin == runtimePlugin {
		add(platformTable(handler.Name), tomledit.Table{"snapshotter": handler.Snapshotter})
	}
	return tables, config, err
}

func runtimeType(handler v1alpha1.Handler) (string, error) {
	switch parts := shimName.FindStringSubmatch(path.Base(handler.Shim)); {
	case handler.RuntimeType != "":
		return handler.RuntimeType, nil
	case parts != nil:
		return "io.containerd." + parts[1] + "." + parts[2], nil
	case handler.Shim != "":
		return "", invalid(handler, "set runtimeType, or name the shim containerd-shim-NAME-VERSION")
	case handler.Binary != "":
		return runcType, nil
	default:
		return "", invalid(handler, "set shim, binary or runtimeType")
	}
}

// shimOptions joins the user's options with those that lead the shim to its binary and its config.
func shimOptions(handler v1alpha1.Handler, kind string, wish Wish) (options tomledit.Table, config string, err error) {
	if options, err = userOptions(handler, wish.Bundle); err != nil {
		return nil, "", err
	}
	config = strings.ReplaceAll(handler.Config, bundleVariable, wish.Bundle)
	binary := path.Join(wish.Bundle, handler.Binary)
	switch {
	case kind == runcType:
		if config != "" {
			return nil, "", errors.New("the runc shim reads no config; use options")
		}
		// A cgroup driver other than the kubelet's stops every pod.
		setDefault(options, "SystemdCgroup", wish.SystemdCgroup)
		if handler.Binary != "" && !setDefault(options, "BinaryName", binary) {
			return nil, "", errors.New("set binary or options.BinaryName, not both")
		}
		return options, "", checkRuncOptions(options)
	case kind == runscType:
		if config, err = runscConfig(config, handler.Binary != "", binary); err != nil {
			return nil, "", err
		}
	case handler.Shim == "" && handler.Binary != "":
		return nil, "", fmt.Errorf("a binary needs runtimeType %s, or a shim", runcType)
	}
	if config != "" {
		setDefault(options, "TypeUrl", kind+".options")
		if !setDefault(options, "ConfigPath", path.Join(wish.Bundle, ConfigFile(handler.Name))) {
			return nil, "", errors.New("options.ConfigPath would hide the config that Shoal writes; set only one")
		}
	}
	return options, config, nil
}

// runscConfig names the bundle's runsc, since gVisor's shim otherwise looks on containerd's PATH.
func runscConfig(config string, bundled bool, binary string) (string, error) {
	document, err := tomledit.Parse(config)
	if err != nil {
		return "", fmt.Errorf("config: %w", err)
	}
	if !bundled || document["binary_name"] != nil {
		return config, nil
	}
	line, err := toml.Marshal(tomledit.Table{"binary_name": binary})
	return string(line) + strings.TrimPrefix(config, "\ufeff"), err
}

// setDefault sets a key unless the user has, in any case, as containerd's parsers ignore case.
func setDefault(options tomledit.Table, key string, value any) bool {
	for given := range options {
		if strings.EqualFold(given, key) {
			return false
		}
	}
	options[key] = value
	return true
}

func checkRuncOptions(options tomledit.Table) error {
	text, err := toml.Marshal(options)
	if err == nil {
		err = toml.NewDecoder(bytes.NewReader(text)).DisallowUnknownFields().Decode(&runcOptions{})
	}
	if unknown, found := errors.AsType[*toml.StrictMissingError](err); found {
		return fmt.Errorf("options: the runc shim has no option %q", strings.Join(unknown.Errors[0].Key(), "."))
	}
	if err != nil {
		return fmt.Errorf("options: %w", err)
	}
	return nil
}

func userOptions(handler v1alpha1.Handler, bundle string) (tomledit.Table, error) {
	var options tomledit.Table
	if handler.Options != nil {
		if err := json.Unmarshal(handler.Options.Raw, &options); err != nil {
			return nil, fmt.Errorf("options: %w", err)
		}
	}
	if options == nil {
		return tomledit.Table{}, nil
	}
	_, err := expand(options, bundle, "options", 0)
	return options, err
}

// expand replaces ${BUNDLE} in place, and refuses what TOML can't hold.
func expand(value any, bundle, field string, depth int) (_ any, err error) {
	if depth > maxOptionDepth {
		return nil, fmt.Errorf("options nest deeper than %d levels", maxOptionDepth)
	}
	switch value := value.(type) {
	case nil:
		return nil, fmt.Errorf("%s is null, which TOML can't express", field)
	case string:
		return strings.ReplaceAll(value, bundleVariable, bundle), nil
	case []any:
		for i := range value {
			if value[i], err = expand(value[i], bundle, field, depth+1); err != nil {
				return nil, err
			}
		}
	case tomledit.Table:
		for key := range value {
			if value[key], err = expand(value[key], bundle, field+"."+key, depth+1); err != nil {
				return nil, err
			}
		}
	}
	return value, nil
}
