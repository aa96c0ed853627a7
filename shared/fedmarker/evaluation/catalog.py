"""The assessments of every study. A new one is one file and one line here."""

from fedmarker.evaluation.assessment import Assessment

ASSESSMENTS: list[Assessment] = []
