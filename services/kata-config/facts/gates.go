package facts

import (
	"context"
	"fmt"
	"strings"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"shoal.dev/shared/api/v1alpha1"
	"shoal.dev/shared/kit"
)

// AwaitGates says whether the gates reflect the latest edit of their ConfigMap. A first install fixes
// the installer for good, and people apply the gates in the same breath as the KataConfig.
func (w *Watcher) AwaitGates(ctx context.Context, gates *v1alpha1.FeatureSet) (outcome kit.Outcome, current bool) {
	if gates == nil {
		return outcome, true
	}
	source := gates.Annotations[v1alpha1.GateSourceAnnotation]
	namespace, name, named := strings.Cut(source, "/")
	if !named {
		return outcome, true
	}
	var version string
	if live, err := w.gateSource.Fetch(ctx, namespace, name); err == nil {
		version = live.ResourceVersion
	} else if !apierrors.IsNotFound(err) {
		return kit.Failed(fmt.Errorf("read the version of ConfigMap %s: %w", source, err)), false
	}
	if version == gates.Annotations[v1alpha1.GateSourceVersionAnnotation] {
		return outcome, true
	}
	// A ConfigMap that comes and goes while the service is stopped changes nothing that is watched here.
	return kit.Waiting("FeatureGatesOutdated", "the service feature-gates has yet to read the last change to ConfigMap %s: start it if it is stopped", source).
		RecheckAfter(time.Minute), false
}
