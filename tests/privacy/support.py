from dataclasses import replace

import numpy as np

from fedmarker.methods.view import Frame
from tests.support import plan_for

BOUNDS = {f"x{index}": {"bounds": [-8, 8]} for index in range(8)}


def patients(values, labels):
    frame = Frame.unlabelled(values, np.full(len(values), "a"))
    return replace(frame, labels=labels, training=np.ones(len(values), bool))


def private_plan(model=None, *, epsilon=3, privacy=None, **more):
    model = {"privacy": {"epsilon": epsilon, **(privacy or {})}, **(model or {})}
    return plan_for(model, **{"columns": BOUNDS, **more})
