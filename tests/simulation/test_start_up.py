import subprocess
import sys

HEAVY = {"torch", "sklearn", "matplotlib", "numba", "SimpleITK", "pandas"}
HEAVY |= {f"scipy.{name}" for name in ("stats", "spatial", "optimize", "linalg")}


def loaded_by(code):
    command = [sys.executable, "-c", f"{code}; import sys; print(*sys.modules)"]
    return set(subprocess.run(command, capture_output=True, text=True, check=True).stdout.split())


def test_the_commands_are_listed_without_numpy():
    assert not loaded_by("from fedmarker.cli import build_app; build_app()") & {"numpy", *HEAVY}


def test_plans_and_prediction_load_no_heavy_library_in_advance():
    assert not loaded_by("import fedmarker.study.plan, fedmarker_client.prediction") & HEAVY
