package measure

import (
	"context"
	"errors"
	"fmt"
	"net/url"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"time"

	authenticationv1 "k8s.io/api/authentication/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/rest"

	"shoal.dev/shared/testkit/audit"
	"shoal.dev/shared/testkit/cluster"
	"shoal.dev/shared/testkit/controlplane"
	"shoal.dev/shared/testkit/process"
)

// Peer says how to run another project's operator, whose binary the user gives with --peer.
type Peer struct {
	Name string
	// Namespace is created, and is the peer's own.
	Namespace string
	// Args should turn off the peer's listeners, or put them on loopback.
	Args, Env []string
	// Files are written under the peer's working folder, which is also its TMPDIR and HOME.
	Files map[string][]byte
	// InCluster gives the credentials as a pod gets them, not as KUBECONFIG.
	// The peer then runs in user and mount namespaces of its own, through unshare.
	InCluster bool
}

const peerAccount = `
{apiVersion: v1, kind: Namespace, metadata: {name: %[2]q}}
---
{apiVersion: v1, kind: ServiceAccount, metadata: {name: %[1]q, namespace: %[2]q}}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata: {name: %[1]q}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: cluster-admin}
subjects: [{kind: ServiceAccount, name: %[1]q, namespace: %[2]q}]
`

const inClusterScript = `mount -t tmpfs tmpfs /var/run && mkdir -p /var/run/secrets/kubernetes.io &&
ln -s "$PWD/serviceaccount" /var/run/secrets/kubernetes.io/ && exec "$@"`

// WithPeer runs the peer as cluster-admin and, once it watches something, calls work.
// It does nothing for a peer whose binary was not given. Its CRDs must already be installed.
func (b *Bench) WithPeer(ctx context.Context, c *cluster.Cluster, peer Peer, work func(context.Context, Subject) error) error {
	binary, given := b.Peers[peer.Name]
	if !given {
		return nil
	}
	account := "peer-" + peer.Name
	cmd, err := peerCommand(ctx, c, peer, binary, account)
	if err != nil {
		return err
	}
	requests, err := c.Audit.FromNow()
	if err != nil {
		return err
	}
	log := filepath.Join(c.Dir, "logs", "peer_"+peer.Name+".log")
	running, err := process.Start(cmd, log)
	if err != nil {
		return err
	}
	defer running.Stop(10 * time.Second)
	ctx, cancel := context.WithCancelCause(ctx)
	defer cancel(nil)
	go func() {
		cancel(fmt.Errorf("%s exited with code %d:\n%s", peer.Name, running.Wait(), process.Tail(log, 20)))
	}()

	subject := Subject{Name: peer.Name + " (peer)", Users: []string{audit.ServiceAccount(peer.Namespace, account)}, PIDs: []int{running.PID()}}
	if err = cluster.Poll(ctx, func(context.Context) (bool, error) {
		latest, err := requests.Next()
		return len(latest.By(subject.Users...).Verb("watch")) > 0, err
	}); err == nil {
		err = work(ctx, subject)
	}
	if err != nil {
		return errors.Join(err, context.Cause(ctx))
	}
	return nil
}

func peerCommand(ctx context.Context, c *cluster.Cluster, peer Peer, binary, account string) (*exec.Cmd, error) {
	if _, err := c.Apply(ctx, fmt.Sprintf(peerAccount, account, peer.Namespace)); err != nil {
		return nil, err
	}
	token, err := c.Client.CoreV1().ServiceAccounts(peer.Namespace).CreateToken(ctx, account, &authenticationv1.TokenRequest{
		Spec: authenticationv1.TokenRequestSpec{ExpirationSeconds: new(int64(24 * time.Hour / time.Second))},
	}, metav1.CreateOptions{})
	if err != nil {
		return nil, err
	}
	config := rest.CopyConfig(c.Config)
	config.BearerToken = token.Status.Token
	server, err := url.Parse(config.Host)
	if err != nil {
		return nil, err
	}
	if binary, err = filepath.Abs(binary); err != nil {
		return nil, err
	}

	dir := filepath.Join(c.Dir, "pods", account)
	kubeconfig := filepath.Join(dir, "kubeconfig")
	if err := errors.Join(
		writeFiles(dir, peer.Files),
		writeFiles(filepath.Join(dir, "serviceaccount"), map[string][]byte{
			"token": []byte(config.BearerToken), "ca.crt": config.CAData, "namespace": []byte(peer.Namespace),
		}),
		controlplane.WriteKubeconfig(kubeconfig, config, peer.Namespace),
	); err != nil {
		return nil, err
	}
	cmd, access := exec.Command(binary, peer.Args...), []string{"KUBECONFIG=" + kubeconfig}
	if peer.InCluster {
		cmd = exec.Command("unshare", append([]string{"--map-root-user", "--mount", "sh", "-c", inClusterScript, "sh", binary}, peer.Args...)...)
		access = []string{"KUBERNETES_SERVICE_HOST=" + server.Hostname(), "KUBERNETES_SERVICE_PORT=" + server.Port()}
	}
	cmd.Dir, cmd.Env = dir, slices.Concat([]string{"PATH=" + os.Getenv("PATH"), "HOME=" + dir, "TMPDIR=" + dir}, access, peer.Env)
	return cmd, nil
}

func writeFiles(dir string, files map[string][]byte) (err error) {
	for name, content := range files {
		path := filepath.Join(dir, name)
		err = errors.Join(err, os.MkdirAll(filepath.Dir(path), 0o700), os.WriteFile(path, content, 0o600))
	}
	return err
}
