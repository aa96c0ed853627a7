# EGFR and PD-L1 status in non-small cell lung cancer, after "Predicting EGFR and PD-L1 Status in
# NSCLC Patients Using Multitask AI System Based on CT Images".
#
# Each site's table needs patient_id, image (the whole chest CT), mask, and the columns named below.
# Leave a cell empty where a test was not done: such a patient still trains the other outcomes.
name: lung-egfr-pdl1
sites:
  train: [north, east, south]
  validate: [west]

outcomes:
  egfr: {column: egfr, positive: mutant, negative: wild type}
  egfr_subtype: {column: egfr_subtype, classes: [19Del, L858R, other], among: egfr}
  pdl1: {column: tps, at_least: 1}                      # the tumour proportion score, in percent
  pdl1_high: {column: tps, at_least: 50, among: pdl1}   # 50 or more, against 1 to 49
  status: {joint: [egfr, pdl1]}                         # four classes, for those with both tests
  # Findings in the radiology report. Only some of the reports need these labels.
  pleural_traction: {column: pleural_traction, positive: "yes"}
  enlarged_nodes: {column: enlarged_nodes, positive: "yes"}

validation: {holdout: 0.2}   # the paper's 4:1
seed: 0

evaluation:
  baseline: [age, sex, smoking, family_history, histology, stage]
  subgroups: [tested]        # EGFR, PD-L1 or both. "both" is the paper's joint cohort
  alone: []

models:
  # The tumour's cube and the whole CT, through one 3D ResNet-18.
  # Fetch its weights once: fedmarker weights fetch resnet18.a1_in1k
  DL:
    outcomes: [egfr, egfr_subtype, pdl1, pdl1_high, status]
    network: {dual_resnet18: {preset: paper, pretrained: true}}
    crop: {window: {level: -600, width: 1500}, dims: 3, size: 36, whole_scan: true, interpolation: spline}
    training: {rounds: 40, batch_size: 32, optimizer: adam}   # the paper gives none of these

  RA:
    outcomes: [egfr, egfr_subtype, pdl1, pdl1_high, status]
    inputs: {radiomics: all}
    harmonize: combat
    select: [{variance: 0.8}, lasso]
    classifier: logistic

  # The same network, joined with radiomics, the clinical fields and the findings.
  JO:
    outcomes: [egfr, egfr_subtype, pdl1, pdl1_high, status]
    network: {dual_resnet18: {preset: paper, pretrained: true}}
    crop: {window: {level: -600, width: 1500}, dims: 3, size: 36, whole_scan: true, interpolation: spline}
    training: {rounds: 40, batch_size: 32, optimizer: adam}
    inputs:
      radiomics: all
      columns: [age, sex, smoking, family_history, histology, stage]
      scores: [findings]
    harmonize: combat
    # Not RA's steps: here they would act on the clinical fields too, and select for EGFR alone.
    select: [{correlation: 0.9}]

  # Learns the findings from the labelled reports, and gives them to JO for every patient.
  findings:
    outcomes: [pleural_traction, enlarged_nodes]
    inputs:
      report:
        column: report
        terms:
          traction: [pleural traction, "pleural tag*", pleural indentation, pleural retraction]
          nodes: [lymphadenopathy, enlarged lymph nodes, enlarged mediastinal nodes]
          effusion: ["effusion*"]
          calcification: ["calcif*"]
    classifier: logistic
