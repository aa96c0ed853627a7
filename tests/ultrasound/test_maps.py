import h5py
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import fft, optimize, signal, special, stats

from fedmarker.features.ultrasound.frame import Echoes
from fedmarker.features.ultrasound.maps import MAPS
from fedmarker.features.ultrasound.rician import noncentrality
from fedmarker_simulation.phantoms.ultrasound import Probe, Tissue, simulate_frame


def whole(name, rf, sampling_mhz=32.0):
    return MAPS[name](Echoes(rf.astype(float), sampling_mhz), *map(np.arange, rf.shape))


def uniform_frame(tissue, **probe):
    return simulate_frame(tissue, np.random.default_rng(0), liver=tissue, probe=Probe(**probe))[0]


def fit(block):
    return noncentrality(block.reshape(-1, 1), (block.size, 1)).item()


def log_likelihood(block, s):
    """With the best sigma for that s, where s is a maximum."""
    variance = (np.mean(block**2) - np.square(s)) / 2
    x, z = block.reshape(-1, 1), block.reshape(-1, 1) * s / variance
    return np.sum(np.log(x / variance * special.i0e(z)) - (x - s) ** 2 / (2 * variance), axis=0)


def assert_highest(block, s):
    others = np.linspace(0, 0.9999, 300) * np.sqrt(np.mean(block**2))
    assert log_likelihood(block, s) >= log_likelihood(block, others).max() - 1e-6


def scipy_noncentrality(block):
    """The best of SciPy's fits from a low and a high start, and of its Rayleigh fit."""

    def simplex(function, start, args, disp):
        return optimize.fmin(function, start, args, xtol=1e-8, ftol=1e-11, disp=0)

    unit = np.sqrt(np.mean(block**2))
    x = block.ravel() / unit
    fits = [(0.0, *stats.rayleigh.fit(x, floc=0))]
    fits += [stats.rice.fit(x, b, floc=0, scale=1 / b, optimizer=simplex) for b in (1.0, 4.0)]
    shape, _, scale = min(fits, key=lambda fit: stats.rice.nnlf(fit, x) + 1e-9 * (fit[0] > 0))
    return shape * scale * unit


@pytest.fixture(scope="module", params=["phantom", "muscle"])
def rf(request):
    if request.param == "phantom":
        return uniform_frame(Tissue(), samples=400, lines=24).astype(float)
    with h5py.File(request.getfixturevalue("data") / "ultrasound-rf-muscle/rf_dataset.hdf5") as f:
        return f["data/rf_data/frame_1/shot_1"][80:104].T.astype(float)


def points(rf, count):
    rng = np.random.default_rng(0)
    return zip(rng.integers(52, len(rf) - 52, count), rng.integers(4, 20, count), strict=True)


def test_dea_and_ssd_match_scipy_per_window(rf):
    dea, ssd = whole("dea", rf, 20.0), whole("ssd", rf)
    for row, line in points(rf, 100):
        upper, lower = (abs(fft.rfft(rf[at : at + 64, line])) for at in (row - 40, row - 24))
        window_cm = 64 * 1540e2 / 20e6 / 2
        expected = 10 * np.log10(np.mean(upper**2) / np.mean(lower**2)) / window_cm
        assert dea[row, line] == pytest.approx(expected, abs=1e-9)
        upper, lower = (abs(fft.rfft(rf[at : at + 64, line])) for at in (row - 52, row - 12))
        assert ssd[row, line] == pytest.approx(stats.skew(upper - lower), abs=1e-9)


def test_nrd_matches_scipy_per_window(rf):
    nrd, envelope = whole("nrd", rf), abs(signal.hilbert(rf, axis=0))
    on_boundary = []
    for row, line in points(rf, 25):
        block = envelope[row - 18 : row + 19, line - 4 : line + 4]
        expected = scipy_noncentrality(block)
        assert nrd[row, line] == pytest.approx(expected, rel=1e-4, abs=0)
        on_boundary.append(expected == 0)
    assert any(on_boundary) and not all(on_boundary)
    for row, line in points(rf, 200):
        assert_highest(envelope[row - 18 : row + 19, line - 4 : line + 4], nrd[row, line])


@given(st.integers(0, 999), st.floats(0, 30), st.integers(0, 20), st.floats(1, 8))
def test_no_noncentrality_is_more_likely(seed, shape, bright, factor):
    block = stats.rice.rvs(shape, size=296, random_state=seed)
    block[:bright] *= factor
    assert_highest(block, fit(block))
    assert fit(block * 1e-9) == pytest.approx(fit(block) * 1e-9, rel=1e-6, abs=0)


def test_a_bright_echo_does_not_trap_the_fit_at_zero():
    block = np.append(stats.rice.rvs(10, size=295, random_state=0), 60)
    assert np.mean(block**4) > 2 * np.mean(block**2) ** 2
    assert fit(block) == pytest.approx(scipy_noncentrality(block), rel=1e-5)
    assert fit(block) > 9


@pytest.mark.parametrize("level", [0.0, 0.1, 3.0, 1e20])
def test_a_constant_envelope_is_its_own_noncentrality(level):
    assert fit(np.full(296, level)) == pytest.approx(level, rel=1e-6)


@pytest.mark.parametrize("sampling_mhz", [20.0, 32.0])
@pytest.mark.parametrize("attenuation", [0.3, 0.5, 1.0])
def test_dea_recovers_the_attenuation(attenuation, sampling_mhz):
    tissue = Tissue(attenuation=attenuation)
    rf = uniform_frame(tissue, samples=2048, lines=128, sampling_mhz=sampling_mhz)
    found = 2 * whole("dea", rf, sampling_mhz)[40:-40].mean() / 3.5
    assert found == pytest.approx(attenuation, rel=0.01)


@pytest.mark.parametrize("coherent", [200, 400, 1000])
def test_nrd_recovers_the_rician_parameter(coherent):
    rf = uniform_frame(Tissue(attenuation=0, coherent=coherent, diffuse=100))
    assert np.median(whole("nrd", rf)) == pytest.approx(coherent, rel=0.02)


def test_b_mode_is_the_envelope_over_sixty_decibels():
    depth = np.arange(256)[:, None]
    rf = np.cos(2 * np.pi * depth / 8) * [1000, 100, 10, 0.1, 0]
    np.testing.assert_allclose(whole("b_mode", rf), np.tile([255, 170, 85, 0, 0], (256, 1)))


@pytest.mark.parametrize("name", MAPS)
def test_a_part_equals_the_whole_and_silence_stays_finite(name):
    rf = uniform_frame(Tissue(), samples=300, lines=20).astype(float)
    rf[150:], rf[:, 10:] = 0, 0
    everywhere = whole(name, rf)
    assert np.isfinite(everywhere).all()
    for rows, lines in [
        (np.arange(-3, 70), np.arange(-3, 6)),
        (np.arange(99, 303), np.arange(5, 23)),
    ]:
        expected = everywhere[np.ix_(rows.clip(0, 299), lines.clip(0, 19))]
        np.testing.assert_allclose(MAPS[name](Echoes(rf, 32.0), rows, lines), expected, atol=1e-8)
