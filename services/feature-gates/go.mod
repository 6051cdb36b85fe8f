module shoal.dev/services/feature-gates

go 1.26.0

require k8s.io/client-go v0.37.2

require (
	github.com/agnivade/levenshtein v1.2.2 // indirect
	pgregory.net/rapid v1.3.0 // indirect
)

replace shoal.dev/shared/api => ../../shared/api

replace shoal.dev/shared/kit => ../../shared/kit

replace shoal.dev/shared/testkit => ../../shared/testkit
