package controlplane

import (
	"crypto/rand"
	"fmt"
	"os"
	"path/filepath"
	"strings"

	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/clientcmd"
	clientcmdapi "k8s.io/client-go/tools/clientcmd/api"
	"k8s.io/client-go/util/cert"
	"k8s.io/client-go/util/keyutil"
)

// The users that the audit log tells apart. Each may do anything.
const (
	Admin             = "admin"
	Kubelet           = "simulated-kubelet"
	ControllerManager = "system:kube-controller-manager"
	Scheduler         = "system:kube-scheduler"
)

// egressConfig sends the API server's calls to Services, pods and nodes to a socket that doesn't exist.
// Their addresses are made up, so such a call must fail at once and never leave the machine.
const egressConfig = `apiVersion: apiserver.k8s.io/v1beta1
kind: EgressSelectorConfiguration
egressSelections:
- name: cluster
  connection:
    proxyProtocol: HTTPConnect
    transport: {uds: {udsName: cluster-networking-is-not-simulated}}
`

const auditPolicy = `apiVersion: audit.k8s.io/v1
kind: Policy
omitStages: [RequestReceived]
rules:
- level: Metadata
`

func (p *Plane) writeFiles() error {
	certificate, key, err := cert.GenerateSelfSignedCertKey("127.0.0.1", nil, []string{"localhost"})
	if err != nil {
		return err
	}
	p.authority = certificate
	signingKey, err := keyutil.MakeEllipticPrivateKeyPEM()
	if err != nil {
		return err
	}
	var tokens strings.Builder
	for _, user := range []string{Admin, Kubelet, ControllerManager, Scheduler} {
		p.tokens[user] = rand.Text()
		fmt.Fprintf(&tokens, "%s,%s,%s,system:masters\n", p.tokens[user], user, user)
	}
	for name, content := range map[string][]byte{
		"serving.crt": certificate, "serving.key": key, "signing.key": signingKey,
		"tokens.csv": []byte(tokens.String()), "audit.yaml": []byte(auditPolicy), "egress.yaml": []byte(egressConfig),
	} {
		if err := os.WriteFile(filepath.Join(p.state, name), content, 0o600); err != nil {
			return err
		}
	}
	return nil
}

// Config connects as one of this package's users, with no client-side rate limit.
func (p *Plane) Config(user string) *rest.Config {
	return &rest.Config{
		Host:            "https://" + p.address,
		BearerToken:     p.tokens[user],
		TLSClientConfig: rest.TLSClientConfig{CAData: p.authority},
		QPS:             -1,
		WarningHandler:  rest.NoWarnings{},
	}
}

// WriteKubeconfig writes a kubeconfig for the config's server and token. The file appears whole or not at all.
func WriteKubeconfig(path string, config *rest.Config, namespace string) error {
	const name = "shoal"
	err := clientcmd.WriteToFile(clientcmdapi.Config{
		Clusters:       map[string]*clientcmdapi.Cluster{name: {Server: config.Host, CertificateAuthorityData: config.CAData}},
		AuthInfos:      map[string]*clientcmdapi.AuthInfo{name: {Token: config.BearerToken}},
		Contexts:       map[string]*clientcmdapi.Context{name: {Cluster: name, AuthInfo: name, Namespace: namespace}},
		CurrentContext: name,
	}, path+".new")
	if err != nil {
		return err
	}
	return os.Rename(path+".new", path)
}
