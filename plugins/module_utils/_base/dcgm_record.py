"""What the role dcgm has done to this host."""

from __future__ import annotations

from .store import Document

ENGINE, EXPORTER = "nvidia-dcgm.service", "nvidia-dcgm-exporter.service"
# `packages` are those that the role installed. `running` is a digest of the files that the exporter was started with.
RECORD = Document("dcgm.json", True, packages=list, running=str)
