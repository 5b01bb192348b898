---
scenario:
  name: monitor
