"""Which kind of model an entry of a study file's `models:` is."""

from typing import Annotated, Any

from pydantic import BeforeValidator, SerializeAsAny

from fedmarker.study.model import Model
from fedmarker.study.network_model import NetworkModel
from fedmarker.study.saved_model import SavedModel
from fedmarker.study.search_model import SearchModel
from fedmarker.study.table_model import TableModel


def _read_model(written: Any) -> Any:
    if isinstance(written, Model):
        return written
    keys = written.keys() if isinstance(written, dict) else set()
    if "file" in keys:
        from fedmarker.study.saved_files import read_entry

        return read_entry(written)
    if "sha256" in keys:
        return SavedModel.model_validate(written)
    if "search" in keys:
        return SearchModel.model_validate(written)
    is_network = "network" in keys or ("inputs" not in keys and keys & {"crop", "training"})
    return (NetworkModel if is_network else TableModel).model_validate(written)


AnyModel = Annotated[SerializeAsAny[Model], BeforeValidator(_read_model)]
