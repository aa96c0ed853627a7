"""The assessments of every study. A new one is one file and one line here."""

from fedmarker.evaluation.assessment import Assessment
from fedmarker.evaluation.subgroups import SubgroupAssessment

ASSESSMENTS: list[Assessment] = [
    SubgroupAssessment(),
]
