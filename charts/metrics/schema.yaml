properties:
  alerts:
    type: object
    additionalProperties: false
    properties:
      enabled: {type: boolean}
      # Prometheus reads annotations as templates, so braces would not stay text.
      runbookURL: {type: string, pattern: '^https?://[^\s{}#]+$'}
  dashboards:
    type: object
    additionalProperties: false
    properties:
      enabled: {type: boolean}
      namespace: {type: string, pattern: '^([a-z0-9]([-a-z0-9]*[a-z0-9])?)?$'}
      labels: &strings {type: object, additionalProperties: {type: string}}
      annotations: *strings
      console: {type: boolean}
