properties:
  originalNamespace: {type: string, pattern: '^[a-z0-9]([-a-z0-9]*[a-z0-9])?$'}
  machineConfig:
    type: object
    additionalProperties: false
    properties:
      extension: {type: string, pattern: '^\S*$'}
  nodePods:
    type: object
    additionalProperties: false
    properties:
      defaultImage: {type: string, pattern: '^\S+$'}
  monitor:
    type: object
    additionalProperties: false
    properties:
      image: {type: string, pattern: '^\S*$'}
