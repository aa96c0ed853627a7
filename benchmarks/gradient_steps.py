"""Whole training steps of the paper-size ResTransNet: plain, with the penalty, and private.

Run `python benchmarks/gradient_steps.py`. It uses the GPU if there is one, and exits non-zero when
a target is missed. A step takes a batch from main memory and ends with the optimizer's update.
Each time is the median of five turns, which the contestants take in rotation.
"""

import sys
import time
import warnings
from functools import partial
from pathlib import Path
from statistics import median

import numpy as np
import torch

from fedmarker.networks.architecture import InputShape
from fedmarker.networks.batches import Samples
from fedmarker.networks.blueprint import Blueprint
from fedmarker.networks.local_training import LocalTraining, PrivateSteps
from fedmarker.networks.restransnet import ResTransNet
from fedmarker.networks.runtime import Runtime, choose_device
from fedmarker.networks.settings import TrainingSettings

sys.path.insert(0, str(Path(__file__).resolve().parents[1]))
from tests.networks.opacus_peer import MODES, opacus_step

DEVICE = choose_device("auto")
GPU = DEVICE.type == "cuda"
BATCH, STEPS, OVER_OPACUS, OVER_PLAIN = (128, 20, 2, 2) if GPU else (32, 2, 1.4, 1.4)
MOST_GB = 12
SHAPE = InputShape(channels=1, size=128, dims=2)
CROPS = np.random.default_rng(0).standard_normal((BATCH, 1, 1, 128, 128), np.float32)
LABELS = (np.arange(BATCH) % 2).astype(np.int8)


def ours(*, penalty=False, private=False):
    """A site's own round of training, with one view for each patient."""
    blueprint = Blueprint(architecture=ResTransNet(), shape=SHAPE, freeze_trunk=False)
    settings = TrainingSettings(
        batch_size=BATCH, local_epochs=STEPS, augment=False, gradient_penalty=penalty
    )
    steps = PrivateSteps(count=STEPS, sampling_rate=1, clip_norm=1, noise=1, patients=BATCH)
    training = LocalTraining(
        Runtime(ResTransNet().build(SHAPE), blueprint, DEVICE),
        settings,
        Samples.of(CROPS, LABELS, np.ones(2)),
        np.random.default_rng(0),
        steps if private else None,
    )
    return partial(training.run, 0)


def opacus(mode):
    step, _ = opacus_step(
        ResTransNet().build(SHAPE).to(DEVICE),
        mode,
        clip_norm=1,
        noise=1,
        batch_size=BATCH,
        mixed_precision=GPU,
        lr=1e-3,
        momentum=0.9,
        weight_decay=5e-4,
    )

    def run():
        for _ in range(STEPS):
            step(*(torch.from_numpy(x).to(DEVICE).float() for x in (CROPS[:, 0], LABELS)))

    return run


def seconds(run):
    """For one step, after one turn to warm up."""
    for _ in range(2):
        start = time.perf_counter()
        run()
        if GPU:
            torch.cuda.synchronize()
    return (time.perf_counter() - start) / STEPS


def gigabytes(run):
    """The most that torch holds on the GPU beyond what it held before, warm-up included."""
    if not GPU:
        run()
        return 0
    torch.cuda.empty_cache()
    torch.cuda.reset_peak_memory_stats()
    before = torch.cuda.memory_reserved()
    run()
    return (torch.cuda.max_memory_reserved() - before) / 1e9


def main():
    warnings.simplefilter("ignore", UserWarning)
    runs = {
        "plain": ours(),
        "penalty": ours(penalty=True),
        "private": ours(private=True),
        **{f"Opacus {mode}": opacus(mode) for mode in MODES},
    }
    memory = {}
    for name in reversed(list(runs)):
        try:
            memory[name] = gigabytes(runs[name])
        except RuntimeError as error:
            if not name.startswith("Opacus"):
                raise
            print(f"{name} cannot take this step: {str(error).splitlines()[0]}")
            del runs[name]
    turns = [{name: seconds(run) for name, run in runs.items()} for _ in range(5)]
    times = {name: median(turn[name] for turn in turns) for name in runs}
    where = f"{torch.cuda.get_device_name()}, bfloat16" if GPU else "CPU, float32"
    print(f"{where}, batch {BATCH}, torch {torch.__version__}")
    for name, value in times.items():
        print(f"{name:18}{value * 1e3:8.1f} ms" + (f"{memory[name]:7.1f} GB" if GPU else ""))
    faster = min(value for name, value in times.items() if "Opacus" in name) / times["private"]
    slower = times["penalty"] / times["plain"]
    print(f"A private step is {faster:.2f}x as fast as Opacus's best (target {OVER_OPACUS}x)")
    print(f"A penalty step takes {slower:.2f}x a plain one (limit {OVER_PLAIN}x)")
    fits = max(memory["penalty"], memory["private"]) < MOST_GB
    return int(faster < OVER_OPACUS or slower > OVER_PLAIN or not fits)


if __name__ == "__main__":
    sys.exit(main())
