---
worker:
  config: {core: {sleepInterval: 60s}}
master:
  podDisruptionBudget: {enable: false, minAvailable: 1}
