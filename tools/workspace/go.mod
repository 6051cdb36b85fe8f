module shoal.dev/tools/workspace

go 1.26.0

require (
	github.com/stretchr/testify v1.12.1
	golang.org/x/mod v0.44.0
	sigs.k8s.io/yaml v1.6.0
)

require (
	go.yaml.in/yaml/v2 v2.4.4 // indirect
	go.yaml.in/yaml/v3 v3.0.6 // indirect
)
