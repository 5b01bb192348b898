---
settings:
  values:
    node-feature-discovery:
      master:
        podDisruptionBudget:
          enable: true
          minAvailable: null
          maxUnavailable: 1
