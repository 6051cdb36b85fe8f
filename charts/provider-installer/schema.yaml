properties:
  secretNamespaces:
    type: array
    items: {type: string, pattern: '^(\*|[a-z0-9]([-a-z0-9]*[a-z0-9])?)$'}
  githubTokenSecret: {type: string}
  caBundle: {type: string, pattern: '^$|-----BEGIN CERTIFICATE-----'}
  clusterctl:
    type: object
    additionalProperties: false
    properties:
      providers:
        type: array
        items:
          type: object
          additionalProperties: false
          required: [name, type, url]
          properties:
            name: {type: string, pattern: '^[a-z0-9]([-.a-z0-9]*[a-z0-9])?$'}
            type: {enum: [CoreProvider, BootstrapProvider, ControlPlaneProvider, InfrastructureProvider, IPAMProvider, RuntimeExtensionProvider, AddonProvider]}
            url: {type: string}
      images:
        type: object
        additionalProperties:
          type: object
          additionalProperties: false
          properties:
            repository: {type: string}
            name: {type: string}
            tag: {type: string}
