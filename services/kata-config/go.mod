module shoal.dev/services/kata-config

go 1.26.0

require (
	github.com/openshift/api v0.0.0-20260318185450-1f2fa3f09f4e
	github.com/stretchr/testify v1.12.1
	k8s.io/api v0.37.2
	k8s.io/apimachinery v0.37.2
	k8s.io/client-go v0.37.2
)

replace shoal.dev/shared/api => ../../shared/api

replace shoal.dev/shared/kit => ../../shared/kit

replace shoal.dev/shared/testkit => ../../shared/testkit
