"""How radiomic features are computed, in words for a paper's methods."""

from collections.abc import Iterator

from fedmarker.features.sets import WAVELET, Filter, Mode, Settings

_LIMITS = {
    "absolute": "",
    "relative": " times its maximum",
    "sigma": " SDs from its mean",
}


def procedure(settings: Settings, mode: Mode) -> Iterator[str]:
    """A phrase for each stage, in order."""
    if settings.normalize_scale is not None:
        clipped = f", clipped at {settings.outlier_sds:g} SDs" if settings.outlier_sds else ""
        yield f"z-scores over the whole scan{clipped}, times {settings.normalize_scale:g}"
    yield _resampling(settings, mode)
    if limits := sorted(settings.resegment_range or ()):
        span = " to ".join(f"{limit:g}" for limit in limits)
        kept = f"{'from' if len(limits) > 1 else 'of at least'} {span}"
        yield f"the ROI cut to values {kept}{_LIMITS[settings.resegment_mode]}"
    by_binning: dict[str, list[str]] = {}
    for each in settings.filters:
        bins = f"{each.bin_count} bins" if each.bin_count else f"a bin width of {each.bin_width:g}"
        by_binning.setdefault(bins, []).append(_image(each))
    for bins, images in by_binning.items():
        yield f"{bins} for the image type{'s' * (len(images) > 1)} {', '.join(images)}"
    yield f"textures in {'3D' if settings.slice_axis is None else '2D'}"


def _resampling(settings: Settings, mode: Mode) -> str:
    steps = settings.spacing_mm[: 2 if mode == "2d" else 3]  # a lone slice keeps its thickness
    if not any(steps):
        return "no resampling"
    spacing = " by ".join(f"{step:g} mm" if step else "the scan's own" for step in steps)
    return f"resampling to {spacing} ({settings.interpolator.removeprefix('sitk')} interpolation)"


def _image(chosen: Filter) -> str:
    sigmas = ", ".join(f"{sigma:g}" for sigma in chosen.sigmas_mm)
    details = {"Wavelet": f" ({WAVELET})", "LoG": f" (sigma {sigmas} mm)"}
    return chosen.kind + details.get(chosen.kind, "")
