"""CPU time per patient of the pretrained extractors, beside timm given one picture at a time.

Run `python benchmarks/pretrained.py [NETWORK ...]`; it fetches their weights. It exits non-zero
when the features differ from timm's, or take more than the target's multiple of its time.
"""

import sys
import time

import numpy as np
import timm
import torch

from fedmarker.features.pretrained import Pretrained
from fedmarker.networks.weights import fetch

TARGET = 1.25
PATIENTS = 8
REPEATS = 3


def plain_loop(name):
    overlay = {"file": str(fetch(name) / "model.safetensors")}
    model = timm.create_model(name, pretrained=True, pretrained_cfg_overlay=overlay).eval()
    mean, std = (torch.tensor(model.pretrained_cfg[key]).view(3, 1, 1) for key in ("mean", "std"))

    @torch.inference_mode()
    def run(pictures):
        colours = (((torch.from_numpy(picture) + 1) / 2 - mean) / std for picture in pictures)
        return [model.forward_features(one[None]).amax((2, 3))[0].numpy() for one in colours]

    return run


def timed(run, pictures):
    start = time.process_time()
    features = np.array(run(pictures))
    return (time.process_time() - start) / len(pictures), features


def meets_target(network):
    extractor = Pretrained(network=network)
    runs = plain_loop(extractor.weights), extractor.load("cpu").finish
    pictures = np.random.default_rng(0).uniform(-1, 1, (PATIENTS, 3, 224, 224)).astype(np.float32)
    rounds = [[timed(run, pictures) for run in runs] for _ in range(REPEATS)]
    plain, ours = (min(seconds for seconds, _ in side) for side in zip(*rounds, strict=True))
    (_, expected), (_, features) = rounds[0]
    error = np.abs(features - expected).max() / expected.max()
    print(f"{network}: {ours * 1e3:.0f} ms, timm {plain * 1e3:.0f} ms; difference {error:.0e}")
    return ours <= TARGET * plain and error < 1e-5


if __name__ == "__main__":
    torch.set_num_threads(1)
    met = [meets_target(network) for network in sys.argv[1:] or ["resnet50"]]
    sys.exit(not all(met))
