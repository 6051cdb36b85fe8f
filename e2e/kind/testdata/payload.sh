#!/bin/sh
# Stands in for kata-deploy's script and for the CoCo hooks, by the name that it is run under. As they do, it edits
# containerd's config as text, restarts containerd, labels its node and sleeps. Its handlers are runc under other names.
set -eu

config=/etc/containerd/config.toml
host() { nsenter -t 1 -m -- "$@"; }
# The image has no kubectl, so the node's runs with this pod's token.
label() {
	host env PATH=/usr/local/bin:/usr/bin kubectl --kubeconfig=/dev/null --cache-dir=/tmp/kubectl \
		--server="https://$KUBERNETES_SERVICE_HOST:$KUBERNETES_SERVICE_PORT" --certificate-authority=/etc/kubernetes/pki/ca.crt \
		--token="$(cat /var/run/secrets/kubernetes.io/serviceaccount/token)" label node "$NODE_NAME" --overwrite "$1"
}

remove_handlers() { sed -i '/^# stand-in begin$/,/^# stand-in end$/d' $config; }

add_handlers() {
	plugin=io.containerd.cri.v1.runtime
	if grep -q '^version = 2' $config; then plugin=io.containerd.grpc.v1.cri; fi
	echo '# stand-in begin'
	for shim in $SHIMS; do
		table="plugins.\"$plugin\".containerd.runtimes.kata-$shim"
		printf '[%s]\nruntime_type = "io.containerd.runc.v2"\n' "$table"
		if [ "$(cat /VERSION)" = broken ]; then echo 'base_runtime_spec = "/missing.json"'; fi
		printf '[%s.options]\nBinaryName = "/opt/kata/bin/runtime"\n' "$table"
		grep -m1 SystemdCgroup $config || true
	done
	echo '# stand-in end'
}

case "$(basename "$0") ${1:-}" in
"pre-install.sh ")
	touch /opt/confidential-containers/prepared
	label confidentialcontainers.org/preinstall=done
	;;
"post-uninstall.sh ")
	rm /opt/confidential-containers/prepared
	label confidentialcontainers.org/postuninstall=done
	;;
"kata-deploy.sh install")
	test -e /host/opt/confidential-containers/prepared
	mkdir -p /host/opt/kata/bin
	cp /VERSION /host/opt/kata/
	printf '#!/bin/sh\necho "$*" >>/opt/kata/calls\nexec runc "$@"\n' >/host/opt/kata/bin/runtime
	chmod +x /host/opt/kata/bin/runtime
	remove_handlers
	handlers=$(add_handlers)
	echo "$handlers" >>$config
	host systemctl restart containerd
	label katacontainers.io/kata-runtime=true
	;;
"kata-deploy.sh cleanup")
	remove_handlers
	label katacontainers.io/kata-runtime=cleanup
	sleep 2
	rm -r /host/opt/kata
	;;
"kata-deploy.sh reset")
	label katacontainers.io/kata-runtime-
	host systemctl restart containerd kubelet
	;;
esac
exec sleep infinity
