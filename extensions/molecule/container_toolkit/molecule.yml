---
scenario:
  name: container_toolkit
