"""RF frames of an elliptical lesion in liver, with known attenuation and Rician statistics.

The echo is a carrier, modulated by a coherent part plus circular Gaussian speckle, so its envelope
is exactly Rician. Attenuation acts at the carrier's frequency: the spectrum does not shift.
"""

from dataclasses import dataclass
from pathlib import Path

import numpy as np
from scipy import ndimage
from scipy.io import savemat

SOUND_CM_PER_US = 0.154
_PATCH = (40, 2)
"""The SD of a patch's profile, in samples and lines."""


@dataclass(frozen=True, kw_only=True)
class Tissue:
    attenuation: float = 0.5
    """One way, in dB per cm and MHz."""
    coherent: float = 100.0
    """The envelope's Rician s before attenuation: the echo of ordered scatterers."""
    diffuse: float = 100.0
    """Its sigma: the echo of random ones."""
    patchiness: float = 0.0
    """The SD of the log of both echoes from patch to patch, in a lesion. Their means stay."""


@dataclass(frozen=True, kw_only=True)
class Probe:
    sampling_mhz: float = 32.0
    carrier_mhz: float = 3.5
    samples: int = 1024
    lines: int = 64
    pulse_cycles: float = 0.55
    """The SD of the pulse's Gaussian envelope."""
    beam_lines: float = 0.5
    """The SD of the beam's profile."""
    gain: float = 1.0


LIVER, PROBE = Tissue(), Probe()


def simulate_frame(
    lesion: Tissue, rng: np.random.Generator, *, liver: Tissue = LIVER, probe: Probe = PROBE
) -> tuple[np.ndarray, np.ndarray]:
    """The RF and the lesion's mask, as samples x lines. The lesion's size and place are drawn."""
    depth, across = np.ogrid[: probe.samples, : probe.lines]
    centre, radii = rng.uniform(0.45, 0.55, 2), rng.uniform(0.2, 0.3, 2)
    offsets = depth / probe.samples - centre[0], across / probe.lines - centre[1]
    mask = np.hypot(offsets[0] / radii[0], offsets[1] / radii[1]) <= 1

    coherent = np.where(mask, lesion.coherent * _patches(lesion, probe, rng), liver.coherent)
    diffuse = np.where(mask, lesion.diffuse * _patches(lesion, probe, rng), liver.diffuse)
    attenuation = np.where(mask, lesion.attenuation, liver.attenuation)
    there_and_back_cm = SOUND_CM_PER_US / probe.sampling_mhz
    loss_db = attenuation.cumsum(axis=0) * probe.carrier_mhz * there_and_back_cm
    carrier = np.exp(2j * np.pi * depth * probe.carrier_mhz / probe.sampling_mhz)
    echo = ((coherent + diffuse * _speckle(probe, rng)) * carrier).real
    return (probe.gain * echo * 10 ** (-loss_db / 20)).astype(np.float32), mask


def write_patient(
    folder: Path,
    lesion: Tissue,
    rng: np.random.Generator,
    *,
    liver: Tissue = LIVER,
    probe: Probe = PROBE,
) -> tuple[Path, Path]:
    """The paths of the RF file, which states its sampling rate, and of the mask."""
    rf, mask = simulate_frame(lesion, rng, liver=liver, probe=probe)
    folder.mkdir(parents=True, exist_ok=True)
    paths = folder / "rf.mat", folder / "mask.npy"
    savemat(paths[0], {"rf": rf, "fs": probe.sampling_mhz * 1e6})
    with paths[0].open("r+b") as file:  # the header's text has the time, which would miss the cache
        file.write(b"MATLAB 5.0 MAT-file, synthetic RF".ljust(116))
    np.save(paths[1], mask)
    return paths


def _patches(lesion: Tissue, probe: Probe, rng: np.random.Generator) -> np.ndarray | float:
    """A smooth, lognormal factor whose mean is 1."""
    if not lesion.patchiness:
        return 1.0
    noise = rng.normal(size=(probe.samples, probe.lines))
    field = ndimage.gaussian_filter(noise, _PATCH, mode="wrap")
    factor = np.exp(lesion.patchiness * field / field.std())
    return np.asarray(factor / factor.mean())


def _speckle(probe: Probe, rng: np.random.Generator) -> np.ndarray:
    """Complex, with unit variance in each part."""
    widths = probe.pulse_cycles * probe.sampling_mhz / probe.carrier_mhz, probe.beam_lines
    impulse = np.zeros((probe.samples, probe.lines))
    impulse[0, 0] = 1
    real, imaginary, response = (
        ndimage.gaussian_filter(plane, widths, mode="wrap")
        for plane in (*rng.normal(size=(2, *impulse.shape)), impulse)
    )
    return np.asarray((real + 1j * imaginary) / np.linalg.norm(response))
