---
scenario:
  name: fleet
