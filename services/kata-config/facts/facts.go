// Package facts watches what the translation of a KataConfig needs to know of the cluster.
package facts

import (
	"flag"

	mcfgv1 "github.com/openshift/api/machineconfiguration/v1"
	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"shoal.dev/services/kata-config/translate"
	"shoal.dev/shared/api/kataconfig"
	"shoal.dev/shared/api/v1alpha1"
	"shoal.dev/shared/kit"
	"shoal.dev/shared/kit/adapter"
)

func init() { kit.Register(kataconfig.AddToScheme, mcfgv1.Install) }

// Settings are the chart's values.
type Settings struct {
	OriginalNamespace, Extension, DefaultImage, MonitorImage string
}

// AddFlags declares a flag for each setting.
func (s *Settings) AddFlags(flags *flag.FlagSet) {
	flags.StringVar(&s.OriginalNamespace, "original-namespace", "openshift-sandboxed-containers-operator", "`namespace` of layered-image-deploy-cm and kata-monitor")
	flags.StringVar(&s.Extension, "extension", "", "the node image's extension; empty: the installed one, or else sandboxed-containers")
	flags.StringVar(&s.DefaultImage, "default-image", "", "kata-deploy `image` of a new KataConfig where there is no machine-config operator")
	flags.StringVar(&s.MonitorImage, "monitor-image", "", "`image` of kata-monitor; empty: none")
}

// Watcher holds the caches.
type Watcher struct {
	Rollouts *adapter.Rollouts
	// Installer holds the DaemonSet of the original's DaemonSet mode.
	Installer *kit.Store[*appsv1.DaemonSet]

	settings         Settings
	gates            *kit.Store[*v1alpha1.FeatureSet]
	gateSource       *kit.Client[*metav1.PartialObjectMetadata]
	layeredImage     *kit.Store[*corev1.ConfigMap]
	extension, image *kit.Store[*mcfgv1.MachineConfig]
	pools            *kit.Cache[pool]
}

// pool leaves out the counts that change with each node of a rollout.
type pool struct{ empty, ours bool }

// Watch declares the watches.
func Watch(service *kit.Service, settings Settings) *Watcher {
	config := func(name string) *kit.Store[*mcfgv1.MachineConfig] {
		return kit.Watch[*mcfgv1.MachineConfig](service, "machineconfigs", kit.Filter{Name: name, Optional: true})
	}
	return &Watcher{
		Rollouts:     adapter.Watch(service, "KataConfig", "kataconfigs."+kataconfig.GroupVersion.Group),
		Installer:    kit.Watch[*appsv1.DaemonSet](service, "daemonsets", kit.Filter{Namespace: settings.OriginalNamespace, Name: translate.InstallerDaemonSet}),
		settings:     settings,
		gates:        kit.Watch[*v1alpha1.FeatureSet](service, "featuresets", kit.Filter{Optional: true}),
		gateSource:   kit.NewClientFor[*metav1.PartialObjectMetadata](service.API, corev1.SchemeGroupVersion.WithKind("ConfigMap"), "configmaps"),
		layeredImage: kit.Watch[*corev1.ConfigMap](service, "configmaps", kit.Filter{Namespace: settings.OriginalNamespace, Name: translate.LayeredImageMap}),
		extension:    config(translate.ExtensionConfig),
		image:        config(translate.ImageConfig),
		pools: kit.WatchAs(service, kit.NewClient[*mcfgv1.MachineConfigPool](service.API, "machineconfigpools"), kit.Filter{Optional: true},
			func(p *mcfgv1.MachineConfigPool) (pool, bool) {
				return pool{empty: p.Status.MachineCount == 0, ours: p.Labels[v1alpha1.RolloutLabel] != ""}, true
			}),
	}
}

// Notify calls wake when any fact changes.
func (w *Watcher) Notify(wake func()) {
	for _, cache := range []interface{ Notify(func()) }{w.Rollouts, w.Installer, w.gates, w.layeredImage, w.extension, w.image, w.pools} {
		cache.Notify(wake)
	}
}

// Of reads the caches.
func (w *Watcher) Of(object *kataconfig.KataConfig) translate.Facts {
	facts := translate.Facts{Extension: w.settings.Extension, DefaultImage: w.settings.DefaultImage, NodesMatching: w.Rollouts.NodesMatching}
	facts.RolloutName = w.Rollouts.Name(object)
	facts.Gates, _ = w.gates.Get("", v1alpha1.FeatureSetName)
	facts.LayeredImage, _ = w.layeredImage.Get(w.settings.OriginalNamespace, translate.LayeredImageMap)
	if rollout := w.Rollouts.Of(object); rollout != nil {
		facts.Rollout = &rollout.Spec
	}
	for _, installer := range w.Installer.List() {
		facts.FoundInstaller = &installer.Spec.Template.Spec
	}
	if config := w.config(); config != nil {
		facts.ConfigOwner = config.Labels[v1alpha1.RolloutLabel]
		facts.FoundConfig = &v1alpha1.MachineConfig{
			Name: config.Name, Pool: config.Labels[mcfgv1.MachineConfigRoleLabelKey],
			Extensions: config.Spec.Extensions, OSImageURL: config.Spec.OSImageURL, KernelArguments: config.Spec.KernelArguments,
		}
	}
	workers, exists := w.pools.Get("", v1alpha1.WorkerPool)
	_, hasKataPool := w.pools.Get("", translate.Pool)
	facts.MachineConfigAPI, facts.NoWorkers = w.pools.Served(), exists && workers.empty && !hasKataPool
	return facts
}

// Unadopted says that something of the original's installation belongs to no rollout yet.
func (w *Watcher) Unadopted() bool {
	pool, hasPool := w.pools.Get("", translate.Pool)
	config := w.config()
	return hasPool && !pool.ours || config != nil && config.Labels[v1alpha1.RolloutLabel] == "" || len(w.Installer.List()) > 0
}

func (w *Watcher) config() *mcfgv1.MachineConfig {
	for _, config := range append(w.image.List(), w.extension.List()...) {
		return config
	}
	return nil
}
