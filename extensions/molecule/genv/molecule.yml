---
scenario:
  name: genv
