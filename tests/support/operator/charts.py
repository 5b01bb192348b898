"""Packs the stand-in chart around NVIDIA's real CRDs."""

import shutil
import tarfile
from pathlib import Path

from support import shared_data


def build_chart(folder, version="v26.7.0"):
    source = folder / version / "gpu-operator"
    shutil.copytree(Path(__file__).parent / "chart", source)
    about = source / "Chart.yaml"
    about.write_text(about.read_text().replace("v0.0.0", version))
    (source / "crds").mkdir()
    for crd in shared_data("kubernetes", "gpu-operator", version).glob("*.crd.yaml"):
        shutil.copyfile(crd, source / "crds" / crd.name)
    archive = folder / f"gpu-operator-{version}.tgz"
    with tarfile.open(archive, "w:gz") as packed:
        packed.add(source, "gpu-operator")
    return archive
