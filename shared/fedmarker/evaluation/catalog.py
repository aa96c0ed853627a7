"""The assessments of every study. A new one is one file and one line here."""

from fedmarker.evaluation.assessment import Assessment
from fedmarker.evaluation.baseline.table import BaselineTable
from fedmarker.evaluation.comparison.alone import EachAlone
from fedmarker.evaluation.comparison.paired import PairedTests
from fedmarker.evaluation.record import Recording
from fedmarker.evaluation.site_effects.variance import SiteVariance
from fedmarker.evaluation.subgroups import SubgroupAssessment
from fedmarker.evaluation.survival.by_group import SurvivalByGroup

ASSESSMENTS: list[Assessment] = [
    SurvivalByGroup(),
    BaselineTable(),
    SiteVariance(),
    SubgroupAssessment(),
    PairedTests(),
    EachAlone(),
    Recording(),
]
