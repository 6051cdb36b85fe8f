# Each kind maps a provider's name to its spec, which may also hold:
#   namespace:        by default capi-system for the core, and <name>-<kind>-system for the others
#   createNamespace:  true by default; one that exists is left alone
#
# core:
#   cluster-api: {version: v1.12.0}
# infrastructure:
#   aws:
#     version: v2.8.4
#     namespace: capa-system
#     configSecret: {name: aws-variables}
#
# Neither uninstalling this chart nor removing an entry deletes a provider: use kubectl delete for that.
core: {}
bootstrap: {}
controlPlane: {}
infrastructure: {}
ipam: {}
runtimeExtension: {}
addon: {}

# The configSecret of the providers that name none, such as {name: variables, namespace: shoal-system}.
configSecret: {}
