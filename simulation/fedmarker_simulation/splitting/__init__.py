"""Deal one cohort among a study's sites."""
