module shoal.dev/shared/kit

go 1.26.0

require k8s.io/client-go v0.37.2

replace shoal.dev/shared/api => ../api
