package translate

import (
	"fmt"
	"slices"
	"strings"
	"unicode"

	corev1 "k8s.io/api/core/v1"
	metavalidation "k8s.io/apimachinery/pkg/apis/meta/v1/validation"
	"k8s.io/apimachinery/pkg/util/validation"
	"k8s.io/apimachinery/pkg/util/validation/field"

	"shoal.dev/shared/api/ccruntime"
)

const maxClasses = 32

// validate makes the checks that the CRD can't, as it must admit all that the original's does.
func validate(spec *ccruntime.Spec) field.ErrorList {
	c, at := &spec.Config, field.NewPath("spec", "config")
	if spec.RuntimeName == "" {
		return field.ErrorList{field.Required(field.NewPath("spec"), "give runtimeName and config")}
	}
	errs := slices.Concat(
		metavalidation.ValidateLabelSelector(spec.NodeSelector, metavalidation.LabelSelectorValidationOptions{}, field.NewPath("spec", "ccNodeSelector")),
		validateSource(c, at),
		validateCommand(c.InstallCmd, c.InstallDoneLabel, at.Child("installCmd"), at.Child("installDoneLabel")),
		validateCommand(c.UninstallCmd, c.UninstallDoneLabel, at.Child("uninstallCmd"), at.Child("uninstallDoneLabel")),
		validateMounts(c.InstallerVolumes, c.InstallerVolumeMounts, at.Child("installerVolumeMounts")),
		validateClasses(c, at),
		validateHook(c.PreInstall, at.Child("preInstall")),
		validateHook(c.PostUninstall, at.Child("postUninstall")),
	)
	// A map's entries come in any order, and the message must not change from one sync to the next.
	slices.SortStableFunc(errs, func(a, b *field.Error) int { return strings.Compare(a.Error(), b.Error()) })
	return errs
}

func validateSource(c *ccruntime.Config, at *field.Path) field.ErrorList {
	errs := validateImage(c.PayloadImage, at.Child("payloadImage"))
	if c.PayloadImage == "" {
		errs = append(errs, field.Required(at.Child("payloadImage"), "name the image that installs the runtime"))
	}
	if c.InstallType != "bundle" {
		errs = append(errs, field.NotSupported(at.Child("installType"), c.InstallType, []string{"bundle"}))
	}
	if policies := []corev1.PullPolicy{corev1.PullAlways, corev1.PullIfNotPresent, corev1.PullNever}; c.ImagePullPolicy != "" && !slices.Contains(policies, c.ImagePullPolicy) {
		errs = append(errs, field.NotSupported(at.Child("imagePullPolicy"), c.ImagePullPolicy, policies))
	}
	for name, value := range map[string]string{
		"osNativeRepo": c.OSNativeRepo, "runtimeImage": c.RuntimeImage, "guestKernelImage": c.GuestKernelImage, "guestInitrdImage": c.GuestInitrdImage,
	} {
		if value != "" {
			errs = append(errs, field.Forbidden(at.Child(name), "no payload can use it, and nodes would get what payloadImage holds; remove it"))
		}
	}
	return errs
}

func validateImage(image string, at *field.Path) field.ErrorList {
	if strings.ContainsFunc(image, unicode.IsSpace) {
		return field.ErrorList{field.Invalid(at, image, "an image's reference has no spaces")}
	}
	return nil
}

func validateCommand(command []string, doneLabel map[string]string, at, labelAt *field.Path) field.ErrorList {
	errs := metavalidation.ValidateLabels(doneLabel, labelAt)
	switch {
	case len(command) == 0:
		errs = append(errs, field.Required(at, "give the payload's program and its arguments"))
	case strings.ContainsFunc(command[0], unicode.IsSpace):
		errs = append(errs, field.Invalid(at.Index(0), command[0], "no shell splits it: give each argument as an item of its own"))
	case len(doneLabel) == 0 && IsScript(command):
		errs = append(errs, field.Required(labelAt, "the script never exits, so only its label tells that it is done"))
	}
	if len(doneLabel) > 1 {
		errs = append(errs, field.TooMany(labelAt, len(doneLabel), 1))
	}
	return errs
}

func validateHook(hook ccruntime.Hook, at *field.Path) field.ErrorList {
	if hook.Image == "" {
		return nil
	}
	return append(validateImage(hook.Image, at.Child("image")), validateMounts(hook.Volumes, hook.VolumeMounts, at.Child("volumeMounts"))...)
}

func validateMounts(volumes []corev1.Volume, mounts []corev1.VolumeMount, at *field.Path) (errs field.ErrorList) {
	for i, mount := range mounts {
		if !slices.ContainsFunc(volumes, func(volume corev1.Volume) bool { return volume.Name == mount.Name }) {
			errs = append(errs, field.Invalid(at.Index(i).Child("name"), mount.Name, "no volume has this name"))
		}
	}
	return errs
}

func validateClasses(c *ccruntime.Config, config *field.Path) (errs field.ErrorList) {
	at := config.Child("runtimeClasses")
	if len(c.RuntimeClasses) == 0 {
		return field.ErrorList{field.Required(at, "list the classes that the payload serves, so that nodes can be verified")}
	} else if len(c.RuntimeClasses) > maxClasses {
		return field.ErrorList{field.TooMany(at, len(c.RuntimeClasses), maxClasses)}
	}
	var names []string
	for i, class := range c.RuntimeClasses {
		for _, problem := range validation.IsDNS1123Label(class.Name) {
			errs = append(errs, field.Invalid(at.Index(i).Child("name"), class.Name, problem))
		}
		if slices.Contains(names, class.Name) {
			errs = append(errs, field.Duplicate(at.Index(i).Child("name"), class.Name))
		}
		names = append(names, class.Name)
		// They go into lists that the payload splits at commas and colons.
		for name, value := range map[string]string{"snapshotter": class.Snapshotter, "pulltype": class.PullType} {
			if value != "" && len(validation.IsDNS1123Subdomain(strings.ReplaceAll(value, "_", "-"))) > 0 {
				errs = append(errs, field.Invalid(at.Index(i).Child(name), value, "must be one lower-case word, such as nydus or guest-pull"))
			}
		}
	}
	if name := c.DefaultRuntimeClassName; name != "" && !slices.Contains(names, name) {
		errs = append(errs, field.Invalid(config.Child("defaultRuntimeClassName"), name, fmt.Sprintf("must be one of runtimeClasses: %s", strings.Join(names, ", "))))
	}
	return errs
}
