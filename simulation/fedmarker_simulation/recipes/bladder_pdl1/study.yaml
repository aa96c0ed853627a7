# PD-L1 in bladder cancer, after "A CT-based interpretable deep learning signature for predicting
# PD-L1 expression in bladder cancer: a two-center study". docs/recipes/bladder-pdl1.md has more.
#
# Each site's patients.csv has patient_id, image_corticomedullary, image_nephrographic,
# image_excretory, mask (or a mask_PHASE for each phase) and the columns named here.
# The coordinator first runs `fedmarker weights fetch resnet18.a1_in1k`.
name: bladder-pdl1
sites: {train: [north, east, south], validate: [west]}

# The percentage of the tumour's area that stained immune cells cover.
outcome: {column: pdl1_percent, at_least: 1}

# One training and one external cohort, as in the paper. `{folds: 5}` adds cross-validation,
# and trains the network 16 times in place of 6.
validation: none

models:
  deep:
    network: {attention_cnn: {pretrained: true}}
    phases: &phases [corticomedullary, nephrographic, excretory]
    # The largest slice, filled by the tumour. 28 pixels of this crop are about 6 of a scan.
    crop: {size: 224, spacing_mm: 0.1, slices: 1, equalise: true, mask_dilation: 28}
    training:
      rounds: 30
      batch_size: 32
      optimizer: adam
      learning_rate: 0.001
      weight_decay: 0.001
      schedule: step
      step_rounds: 5
      step_factor: 0.8
      positive_weight: 2
      early_stopping: 2

  # The training sites choose among the eleven classifiers. Only the winner is validated.
  radiomics:
    search:
      inputs: {radiomics: all, phases: *phases}
      harmonize: combat
      select: [[{mrmr: 55}, lasso]]
      classifier: [extra_trees, rbf_svm, random_forest, knn, logistic, naive_bayes, lightgbm,
                   xgboost, gradient_boosting, adaboost, mlp]

  # Univariate and then multivariate logistic regression, each at p < 0.05.
  # The lctv columns are the lesion's CT value in each phase.
  clinical:
    inputs:
      columns: [age, sex, t_stage, n_stage, location, shape, calcification, size_mm,
                thickness_mm, cystic_necrosis, boundary, stalk, extramural_infiltration,
                lctv_c, lctv_n, lctv_e]
    select: [screen]

  # The network's out-of-fold score, with the paper's one independent clinical factor.
  # For your own data, write the columns that `clinical` keeps when run on your training sites.
  nomogram:
    inputs: {scores: [deep], columns: [lctv_e]}
