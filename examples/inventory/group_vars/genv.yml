---
gpufleet_expected_gpus: 2
