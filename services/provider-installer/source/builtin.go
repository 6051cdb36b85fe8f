package source

import (
	"cmp"

	"shoal.dev/shared/api/providers"
)

// Builtin returns the URL of a provider that clusterctl knows by name.
func Builtin(kind providers.Type, name string) (url string, known bool) {
	row, known := builtin[kind.ManifestLabel(name)]
	return "https://github.com/" + row.repository + "/releases/latest/" + componentsFile(kind, name), known
}

// componentsFile is the name that a provider's releases give their components.
func componentsFile(kind providers.Type, name string) string {
	return cmp.Or(builtin[kind.ManifestLabel(name)].file, kind.ManifestLabel("components.yaml"))
}

// builtin says where on GitHub the providers of clusterctl v1.10 to v1.14 are released, by manifest label.
var builtin = map[string]struct{ repository, file string }{
	"addon-eitco-cdk8s":                       {repository: "eitco/cluster-api-addon-provider-cdk8s"},
	"addon-helm":                              {repository: "kubernetes-sigs/cluster-api-addon-provider-helm"},
	"addon-rancher-fleet":                     {repository: "rancher/cluster-api-addon-provider-fleet"},
	"bootstrap-canonical-kubernetes":          {repository: "canonical/cluster-api-k8s"},
	"bootstrap-k0sproject-k0smotron":          {repository: "k0sproject/k0smotron"},
	"bootstrap-kubeadm":                       {repository: "kubernetes-sigs/cluster-api"},
	"bootstrap-kubekey-k3s":                   {repository: "kubesphere/kubekey"},
	"bootstrap-microk8s":                      {repository: "canonical/cluster-api-bootstrap-provider-microk8s"},
	"bootstrap-rke2":                          {repository: "rancher/cluster-api-provider-rke2"},
	"bootstrap-talos":                         {repository: "siderolabs/cluster-api-bootstrap-provider-talos"},
	"cluster-api":                             {repository: "kubernetes-sigs/cluster-api"},
	"control-plane-canonical-kubernetes":      {repository: "canonical/cluster-api-k8s"},
	"control-plane-hosted-control-plane":      {repository: "teutonet/cluster-api-provider-hosted-control-plane"},
	"control-plane-k0sproject-k0smotron":      {repository: "k0sproject/k0smotron"},
	"control-plane-kamaji":                    {repository: "clastix/cluster-api-control-plane-provider-kamaji"},
	"control-plane-kubeadm":                   {repository: "kubernetes-sigs/cluster-api"},
	"control-plane-kubekey-k3s":               {repository: "kubesphere/kubekey"},
	"control-plane-microk8s":                  {repository: "canonical/cluster-api-control-plane-provider-microk8s"},
	"control-plane-nested":                    {repository: "kubernetes-sigs/cluster-api-provider-nested"},
	"control-plane-rke2":                      {repository: "rancher/cluster-api-provider-rke2"},
	"control-plane-talos":                     {repository: "siderolabs/cluster-api-control-plane-provider-talos"},
	"infrastructure-aws":                      {repository: "kubernetes-sigs/cluster-api-provider-aws"},
	"infrastructure-azure":                    {repository: "kubernetes-sigs/cluster-api-provider-azure"},
	"infrastructure-byoh":                     {repository: "vmware-tanzu/cluster-api-provider-bringyourownhost"},
	"infrastructure-cloudscale-ch-cloudscale": {repository: "cloudscale-ch/cluster-api-provider-cloudscale"},
	"infrastructure-cloudstack":               {repository: "kubernetes-sigs/cluster-api-provider-cloudstack"},
	"infrastructure-coxedge":                  {repository: "coxedge/cluster-api-provider-coxedge"},
	"infrastructure-digitalocean":             {repository: "kubernetes-sigs/cluster-api-provider-digitalocean"},
	"infrastructure-docker":                   {repository: "kubernetes-sigs/cluster-api", file: "infrastructure-components-development.yaml"},
	"infrastructure-gcp":                      {repository: "kubernetes-sigs/cluster-api-provider-gcp"},
	"infrastructure-harvester-harvester":      {repository: "rancher-sandbox/cluster-api-provider-harvester"},
	"infrastructure-hetzner":                  {repository: "syself/cluster-api-provider-hetzner"},
	"infrastructure-hivelocity-hivelocity":    {repository: "hivelocity/cluster-api-provider-hivelocity"},
	"infrastructure-huawei":                   {repository: "HuaweiCloudDeveloper/cluster-api-provider-huawei"},
	"infrastructure-ibmcloud":                 {repository: "kubernetes-sigs/cluster-api-provider-ibmcloud"},
	"infrastructure-ionoscloud-ionoscloud":    {repository: "ionos-cloud/cluster-api-provider-ionoscloud"},
	"infrastructure-k0sproject-k0smotron":     {repository: "k0sproject/k0smotron"},
	"infrastructure-kubekey":                  {repository: "kubesphere/kubekey"},
	"infrastructure-kubeswift-io":             {repository: "kubeswift-io/cluster-api-provider-kubeswift"},
	"infrastructure-kubevirt":                 {repository: "kubernetes-sigs/cluster-api-provider-kubevirt"},
	"infrastructure-linode-linode":            {repository: "linode/cluster-api-provider-linode"},
	"infrastructure-maas":                     {repository: "spectrocloud/cluster-api-provider-maas"},
	"infrastructure-metal-stack":              {repository: "metal-stack/cluster-api-provider-metal-stack"},
	"infrastructure-metal3":                   {repository: "metal3-io/cluster-api-provider-metal3"},
	"infrastructure-nested":                   {repository: "kubernetes-sigs/cluster-api-provider-nested"},
	"infrastructure-nutanix":                  {repository: "nutanix-cloud-native/cluster-api-provider-nutanix"},
	"infrastructure-oci":                      {repository: "oracle/cluster-api-provider-oci"},
	"infrastructure-opennebula":               {repository: "OpenNebula/cluster-api-provider-opennebula"},
	"infrastructure-openstack":                {repository: "kubernetes-sigs/cluster-api-provider-openstack"},
	"infrastructure-outscale":                 {repository: "outscale/cluster-api-provider-outscale"},
	"infrastructure-oxide":                    {repository: "oxidecomputer/cluster-api-provider-oxide"},
	"infrastructure-packet":                   {repository: "kubernetes-sigs/cluster-api-provider-packet"},
	"infrastructure-proxmox":                  {repository: "ionos-cloud/cluster-api-provider-proxmox"},
	"infrastructure-scaleway":                 {repository: "scaleway/cluster-api-provider-scaleway"},
	"infrastructure-sidero":                   {repository: "siderolabs/sidero"},
	"infrastructure-tinkerbell-tinkerbell":    {repository: "tinkerbell/cluster-api-provider-tinkerbell"},
	"infrastructure-vcd":                      {repository: "vmware/cluster-api-provider-cloud-director"},
	"infrastructure-vcluster":                 {repository: "loft-sh/cluster-api-provider-vcluster"},
	"infrastructure-virtink":                  {repository: "smartxworks/cluster-api-provider-virtink"},
	"infrastructure-vsphere":                  {repository: "kubernetes-sigs/cluster-api-provider-vsphere"},
	"infrastructure-vultr-vultr":              {repository: "vultr/cluster-api-provider-vultr"},
	"ipam-in-cluster":                         {repository: "kubernetes-sigs/cluster-api-ipam-provider-in-cluster"},
	"ipam-metal3":                             {repository: "metal3-io/ip-address-manager"},
	"ipam-nutanix":                            {repository: "nutanix-cloud-native/cluster-api-ipam-provider-nutanix"},
	"runtime-extension-nutanix":               {repository: "nutanix-cloud-native/cluster-api-runtime-extensions-nutanix", file: "runtime-extensions-components.yaml"},
}
