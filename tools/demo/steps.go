package main

import (
	"context"
	"errors"
	"fmt"
	"time"

	corev1 "k8s.io/api/core/v1"

	"shoal.dev/shared/api/v1alpha1"
	"shoal.dev/shared/testkit/cluster"
)

const introduction = `Shoal puts a sandboxed runtime on a cluster's nodes, a few at a time.

Real here:  the Kubernetes control plane, kubectl, Helm and the chart's RBAC,
            and Shoal's controller, node agent and kubectl plugin.
Simulated:  the nodes. Each is a folder, with stand-ins for the kubelet, systemd
            and containerd. Scripts stand in for gVisor, and no container runs.
`

const (
	watch = "kubectl shoal status --wait --nodes"
	// degraded is the plugin's exit code when something needs attention.
	degraded = 2

	sandboxKey = "default/sandbox"
)

type step struct {
	name string
	play func(context.Context) error
}

func (d *demo) steps() []step {
	return []step{{"Install", d.install}, {"Upgrade", d.upgrade}, {"A bad payload", d.badPayload}, {"Uninstall", d.uninstall}}
}

func (d *demo) install(ctx context.Context) error {
	d.say("One node goes first, and each verified node makes room for one more.\n")
	d.say(faint("# " + fileOf("v1") + "\n" + manifestOf("v1") + "\n"))
	if err := d.run(ctx, 0, "kubectl apply -f "+fileOf("v1"), watch); err != nil {
		return err
	}
	now, err := d.inspect()
	if err != nil {
		return err
	}
	d.diff(now[0].name+":"+configPath, d.original[0].config(), now[0].config())
	return d.confirm(
		claim{"containerd serves " + handler + " on every node, from the files of v1", now.each(runs("v1"))},
		claim{"each containerd was restarted once", now.eachSince(d.original, restarted(1))},
	)
}

func (d *demo) upgrade(ctx context.Context) error {
	d.say("The new version is unpacked beside the old, which a sandbox still uses.\n")
	if err := d.run(ctx, 0, "kubectl apply -f "+sandboxFile); err != nil {
		return err
	}
	sandbox, err := cluster.Wait(ctx, d.cluster, sandboxKey, cluster.IsReady[*corev1.Pod])
	if err != nil {
		return fmt.Errorf("the sandboxed pod doesn't start: %w", err)
	}
	before, err := d.inspect()
	if err != nil {
		return err
	}
	if err := d.run(ctx, 0, "kubectl shoal plan -f "+fileOf("v2"), "kubectl apply -f "+fileOf("v2"), watch); err != nil {
		return err
	}
	now, err := d.inspect()
	if err != nil {
		return err
	}
	host := sandbox.Spec.NodeName
	return d.confirm(
		claim{"every node runs v2, after one more restart", errors.Join(now.each(runs("v2")), now.eachSince(before, restarted(1)))},
		claim{"the pod on " + host + " was left alone, and v1 is still there for it", errors.Join(d.undisturbed(ctx, sandbox), holds("v1")(now.named(host)))},
	)
}

func (d *demo) badPayload(ctx context.Context) error {
	d.say("This payload keeps containerd from starting, so no pod could repair the node.\nIt has to put its old config back by itself.\n")
	before, err := d.inspect()
	if err != nil {
		return err
	}
	if err := d.run(ctx, degraded, "kubectl apply -f "+fileOf("bad"), watch); err != nil {
		return err
	}
	now, err := d.inspect()
	if err != nil {
		return err
	}
	failed, err := d.failedNode(ctx)
	if err != nil {
		return err
	}
	if err := d.confirm(
		claim{"only " + failed + " was touched", now.without(failed).eachSince(before, restarted(0), sameFiles)},
		claim{failed + " has its old config, byte for byte", sameConfig(before.named(failed), now.named(failed))},
		claim{"every node runs v2, and is Ready", errors.Join(now.each(runs("v2")), d.nodesReady(ctx))},
	); err != nil {
		return err
	}
	d.say("")
	return d.run(ctx, 0, "kubectl shoal rollout undo "+rolloutName, "kubectl shoal status --wait")
}

func (d *demo) uninstall(ctx context.Context) error {
	d.say("A runtime is never taken from under a sandbox. The pod's node waits until the\npod is gone, and the demo deletes the pod once the other nodes are through.\n")
	waited := make(chan error, 1)
	go func() { waited <- d.endSandboxLast(ctx) }()
	if err := d.run(ctx, 0, "kubectl delete runtimerollout "+rolloutName+" --wait=false", watch); err != nil {
		return err
	}
	now, err := d.inspect()
	if err != nil {
		return err
	}
	first := now[0].name
	d.say(faint(fmt.Sprintf("\nSHA-256 of %s:%s\n  at the start  %s\n  now           %s", first, configPath, digest(d.original[0].config()), digest(now[0].config()))))
	return d.confirm(
		claim{"the pod's node kept the runtime for as long as the pod ran", <-waited},
		claim{"each node's config is byte for byte as it began", now.eachSince(d.original, sameConfig)},
		claim{"no node has a file of Shoal's, or serves " + handler, now.eachSince(d.original, sameFiles, sameHandlers)},
		claim{"no label, annotation, pod, revision or RuntimeClass is left", d.nothingLeft(ctx)},
	)
}

// endSandboxLast deletes the pod once only its node is left, and says whether that node had kept the runtime.
func (d *demo) endSandboxLast(ctx context.Context) error {
	// The wait is shown for long enough to be read.
	const lingering = 3 * time.Second
	sandbox, err := cluster.Get[*corev1.Pod](ctx, d.cluster, sandboxKey)
	if err != nil {
		return err
	}
	if _, err := cluster.Wait(ctx, d.cluster, rolloutName, func(rollout *v1alpha1.RuntimeRollout) bool {
		return rollout.DeletionTimestamp != nil && rollout.Status.Nodes.Removing == 1
	}); err != nil {
		return err
	}
	time.Sleep(lingering)
	now, err := d.inspect()
	if err == nil {
		err = runs("v2")(now.named(sandbox.Spec.NodeName))
	}
	return errors.Join(err, d.cluster.Delete(ctx, sandbox))
}
