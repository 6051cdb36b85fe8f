type: object
additionalProperties: false
properties:
  # The umbrella chart's switch, and Helm's entry for the library chart.
  enabled: {type: boolean}
  common: {type: object}
  global:
    type: object
    properties:
      imageRegistry: {type: string, pattern: '^\S+$'}
      imageMirror: {type: string, pattern: '^\S*$'}
      imagePullPolicy: {enum: [Always, IfNotPresent, Never]}
      imagePullSecrets:
        type: array
        items: {type: object, required: [name], additionalProperties: false, properties: {name: {type: string}}}
      env: &env
        type: array
        items: {type: object, required: [name]}
      monitoring:
        type: object
        additionalProperties: false
        properties:
          enabled: {type: boolean}
          labels: &strings {type: object, additionalProperties: {type: string}}
      networkPolicy:
        type: object
        additionalProperties: false
        properties:
          enabled: {type: boolean}
          metricsFrom: &objects {type: array, items: {type: object}}
  image:
    type: object
    additionalProperties: false
    properties:
      tag: {type: string, pattern: '^\S*$'}
      overrides: *strings
  crds:
    type: object
    additionalProperties: false
    properties:
      install: {type: boolean}
  replicas: {type: integer, minimum: 0}
  logLevel: {enum: [debug, info, warn, error]}
  env: *env
  podAnnotations: *strings
  nodeSelector: *strings
  tolerations: *objects
  affinity: {type: object}
  priorityClassName: {type: string}
  resources: {type: object}
