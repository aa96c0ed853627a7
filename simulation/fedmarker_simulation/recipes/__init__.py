"""The five papers' studies. Each folder has `study.yaml`, `changes.yaml` and `cohort.py`."""
