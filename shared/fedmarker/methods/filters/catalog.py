"""Their names in a study file."""

from fedmarker.methods.filters.correlation import CorrelationFilter
from fedmarker.methods.filters.counts import ChiSquare, Gini
from fedmarker.methods.filters.criteria import Cife, Cmim, Disr, Icap, Jmi, Mifs, Mim, Mrmr
from fedmarker.methods.filters.moments import FisherScore, TScore
from fedmarker.methods.filters.relief import ReliefF
from fedmarker.methods.filters.variance import VarianceFilter
from fedmarker.methods.method import Method

RANKINGS: dict[str, type[Method]] = {
    "chsq": ChiSquare,
    "relf": ReliefF,
    "mim": Mim,
    "fscr": FisherScore,
    "mifs": Mifs,
    "gini": Gini,
    "icap": Icap,
    "jmi": Jmi,
    "cife": Cife,
    "cmim": Cmim,
    "disr": Disr,
    "mrmr": Mrmr,
    "tscr": TScore,
}
FILTERS: dict[str, type[Method]] = {
    **RANKINGS,
    "variance": VarianceFilter,
    "correlation": CorrelationFilter,
}
