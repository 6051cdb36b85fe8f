module shoal.dev/services/provider-installer

go 1.26.0

require (
	github.com/aymanbagabas/go-udiff v0.4.2
	github.com/blang/semver/v4 v4.0.0
	github.com/drone/envsubst/v2 v2.0.0-20210730161058-179042472c46
	github.com/evanphx/json-patch/v5 v5.9.11
	golang.org/x/sync v0.25.0
	oras.land/oras-go/v2 v2.7.0
)

replace shoal.dev/shared/api => ../../shared/api

replace shoal.dev/shared/kit => ../../shared/kit

replace shoal.dev/shared/testkit => ../../shared/testkit
