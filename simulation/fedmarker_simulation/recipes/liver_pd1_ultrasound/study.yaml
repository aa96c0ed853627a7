# PD-1 in hepatocellular carcinoma, from maps of ultrasound RF data. After "Prediction of programmed
# cell death protein 1 in hepatocellular carcinoma patients using radiomics analysis with
# radiofrequency-based ultrasound multifeature maps".
#
# Each site's patients.csv needs: patient_id; image, a beamformed RF frame (.mat, .h5 or .npy);
# mask, the lesion on the RF grid; pd1; age; and sex.
name: liver-pd1-ultrasound
sites:
  train: [north, east, south]
  validate: [west]                # only scores the finished models
outcome: {column: pd1, positive: positive}
validation: {folds: 5}            # with one training site, the paper's: leave_one_out
seed: 0
evaluation:
  baseline: [age, sex]

# Each map gives 345 features, which ComBat harmonizes between the sites. Each model is a search,
# so that its number of features is chosen without the patients who are scored.
models:
  GM:                             # the grey image, for comparison
    inputs: {ultrasound: [b_mode]}
    search: &search
      # Orthogonal matching pursuit ranks the features. The paper ended on 33, 13, 13 and 10.
      select: {omp: [1, 2, 3, 5, 7, 10, 13, 20, 33]}
      # The paper's C and gamma, on inputs scaled from 0 to 1.
      classifier: {rbf_svm: {C: 0.8, gamma: 1, scaling: min_max}}
  DM:                             # direct energy attenuation
    # If your files state no sampling rate: {ultrasound: {maps: [dea], sampling_mhz: 32}}
    inputs: {ultrasound: [dea]}
    search: *search
  DSM:                            # and the skewness of the spectrum difference
    inputs: {ultrasound: [dea, ssd]}
    search: *search
  DSNM:                           # and the Rician noncentrality
    inputs: {ultrasound: [dea, ssd, nrd]}
    search: *search
