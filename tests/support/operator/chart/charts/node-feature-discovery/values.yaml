---
worker:
  config: {core: {sleepInterval: 60s}}
