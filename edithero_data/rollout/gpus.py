"""Shares this machine's GPUs among workers."""

import os
import shutil
import subprocess

from edithero_data.core.errors import EditHeroError


def visible_gpus() -> list[str]:
    """The devices that `CUDA_VISIBLE_DEVICES` lists, or else all that the driver reports."""
    if (listed := os.environ.get("CUDA_VISIBLE_DEVICES")) is None:
        if shutil.which("nvidia-smi") is None:
            return []
        query = subprocess.run(["nvidia-smi", "--query-gpu=uuid", "--format=csv,noheader"], capture_output=True)
        listed = "" if query.returncode else query.stdout.decode()
    return [device for device in listed.replace(",", " ").split() if device != "-1"]


def share_gpus(workers: int, each: int | None) -> list[dict[str, str]]:
    """Each worker's environment. By default several workers get one GPU each, in rotation, and one gets them all."""
    devices = visible_gpus() if each or workers > 1 else []
    if each and each > len(devices):
        raise EditHeroError(f"Each worker needs {each} GPU, but {len(devices)} are visible. Lower --gpus.")
    if each is None and not devices:
        return [{}] * workers
    each = 1 if each is None else each
    shares = ([devices[(worker * each + i) % len(devices)] for i in range(each)] for worker in range(workers))
    return [{"CUDA_VISIBLE_DEVICES": ",".join(share)} for share in shares]
