module shoal.dev/services/cc-runtime

go 1.26.0

require k8s.io/client-go v0.37.2

replace shoal.dev/shared/api => ../../shared/api

replace shoal.dev/shared/kit => ../../shared/kit

replace shoal.dev/shared/testkit => ../../shared/testkit
