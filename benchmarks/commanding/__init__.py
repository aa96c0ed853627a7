"""The inputs of `commands.py`."""
