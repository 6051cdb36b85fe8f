properties:
  originalNamespace: {type: string, pattern: '^[a-z0-9]([-a-z0-9]*[a-z0-9])?$'}
  nodePods:
    type: object
    additionalProperties: false
    properties:
      namespace: {type: string, pattern: '^[a-z0-9]([-a-z0-9]*[a-z0-9])?$'}
