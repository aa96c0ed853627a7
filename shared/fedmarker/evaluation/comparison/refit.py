"""A table model fitted once more, in one place, to compare the federation's with."""

from collections.abc import Sequence

from fedmarker.errors import FedmarkerError
from fedmarker.federation.lockstep import drive, together
from fedmarker.methods.classifier import apply_methods
from fedmarker.methods.method import Fit
from fedmarker.methods.view import Layout, Split
from fedmarker.privacy.blocks import CountBlocks
from fedmarker.study.fits import Fits
from fedmarker.study.plan import Plan
from fedmarker.study.site_data import SiteData
from fedmarker.study.table_model import TableModel
from fedmarker.study.training import Inside

FIT_FAULTS = (FedmarkerError, ArithmeticError, ValueError)
"""What odd data can make of a fit. A comparator's must not stop the study."""


def plain_tables(plan: Plan) -> list[str]:
    """The table models that are neither private, nor a search, nor a stack."""
    tables = ((name, m) for name, m in plan.models.items() if isinstance(m, TableModel))
    return [name for name, model in tables if not model.privacy and not model.scores()]


def refit(
    site: SiteData, name: str, outcome: str, layouts: tuple[Layout, ...], splits: Sequence[Split]
) -> list[Fit]:
    """On these splits alone, at a site whose plan has no other training site."""
    blocks = {
        (outcome, without): CountBlocks(outcome=outcome, without=without).run(site)[0]
        for without in {split.with_all_folds() for split in splits}
    }
    fits = Fits(site.plan, name, outcome, layouts, list(splits), blocks, {})
    methods = site.plan.models[name].methods()
    fitting = (apply_methods(fits.begin(0, split), methods) for split in splits)
    return drive(together(fitting), Inside(site, None))
