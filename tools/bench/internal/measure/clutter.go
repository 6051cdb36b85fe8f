package measure

import (
	"context"
	"fmt"
	"strings"

	"golang.org/x/sync/errgroup"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"shoal.dev/shared/testkit/cluster"
)

// InParallel calls work for 0 to count-1, a few at a time, until one fails.
func InParallel(ctx context.Context, count int, work func(ctx context.Context, i int) error) error {
	group, limited := errgroup.WithContext(ctx)
	group.SetLimit(16)
	for i := 0; i < count && limited.Err() == nil; i++ {
		group.Go(func() error { return work(limited, i) })
	}
	if err := group.Wait(); err != nil {
		return err
	}
	return ctx.Err()
}

// AddClutter creates that many Secrets and as many ConfigMaps, of 4 KiB each, in 10 namespaces that no service uses.
func AddClutter(ctx context.Context, c *cluster.Cluster, count int) error {
	const namespaces = 10
	core, data := c.Client.CoreV1(), map[string]string{"data": strings.Repeat("x", 4<<10)}
	name := func(i int) metav1.ObjectMeta { return metav1.ObjectMeta{Name: fmt.Sprintf("clutter-%d", i)} }
	for i := range namespaces {
		if _, err := core.Namespaces().Create(ctx, &corev1.Namespace{ObjectMeta: name(i)}, metav1.CreateOptions{}); err != nil {
			return err
		}
	}
	return InParallel(ctx, count, func(ctx context.Context, i int) error {
		namespace := name(i % namespaces).Name
		_, err := core.Secrets(namespace).Create(ctx, &corev1.Secret{ObjectMeta: name(i), StringData: data}, metav1.CreateOptions{})
		if err == nil {
			_, err = core.ConfigMaps(namespace).Create(ctx, &corev1.ConfigMap{ObjectMeta: name(i), Data: data}, metav1.CreateOptions{})
		}
		return err
	})
}
