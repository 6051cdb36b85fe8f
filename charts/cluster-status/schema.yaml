properties:
  degradedAfter: {type: string, pattern: '^([0-9]+(\.[0-9]+)?(ms|s|m|h))+$'}
  openshift:
    type: object
    additionalProperties: false
    properties:
      blockUpgrades: {type: boolean}
      replacePlatform: {type: boolean}
