# PD-1 in hepatocellular carcinoma, after "Novel Computed-Tomography-Based Transformer Models for
# the Noninvasive Prediction of PD-1 in Pre-Operative Settings". docs/recipes/liver-pd1.md has more.
#
# Each site's patients.csv has patient_id, image (the portal phase), mask and the columns named here.
name: liver-pd1
sites: {train: [north, east, south], validate: [west]}

# The percentage of tumour-infiltrating immune cells that stain. The paper's positives have over 5.
outcome: {column: pd1_percent, at_least: 5.01}

# One training and one test cohort, as in the paper. `{folds: 5}` also scores the training patients
# out of fold, and so adds them to the survival curves. It trains each network six times.
validation: none

survival:
  - {name: OS, time: os_months, event: died, unit: months}
  - {name: RFS, time: rfs_months, event: relapsed, unit: months}

evaluation:
  baseline: [age, sex, hbv, alt_over_40, ast_over_35, afp_over_400, cea_over_3_4, bilirubin,
             platelets, albumin, ggt, creatinine, mvi, bclc]

models:
  # The paper's model. The others take its crop and training through the anchors &crop and &training.
  restransnet:
    network: {restransnet: {preset: paper}}
    crop: &crop {window: {level: 60, width: 300}, size: 128, spacing_mm: 0.75, slices: 40}
    training: &training
      rounds: 200
      batch_size: 128
      optimizer: sgd
      learning_rate: 0.01
      momentum: 0.9
      weight_decay: 0.0005
      schedule: step
      step_rounds: 50
      step_factor: 0.1
      imbalance: oversample
      gradient_penalty: true

  # The same network, with the other two ways of handling the few positives.
  oversampling:
    network: {restransnet: {preset: paper}}
    crop: *crop
    training: &plain {<<: *training, gradient_penalty: false}
  reweighting:
    network: {restransnet: {preset: paper}}
    crop: *crop
    training: {<<: *plain, imbalance: reweight}

  # The baselines, from random weights. Delete those that you do not need: they take most of the time.
  resnet50: {network: resnet50, crop: *crop, training: *plain}
  densenet121: {network: densenet121, crop: *crop, training: *plain}
  senet154: {network: senet154, crop: *crop, training: *plain}
  vit: {network: {vit: {preset: base}}, crop: *crop, training: *plain}
