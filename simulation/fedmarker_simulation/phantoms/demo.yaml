# The demo study. Its patients are synthetic: the marker is planted in each tumour's texture.
# Change anything and run `fedmarker demo` again, or copy this file for your own data:
#   fedmarker simulate study.yaml --data DATA --out RESULTS
name: demo

sites:                        # the sub-folders of data/, each with its own scanner
  train: [north, east, south]
  validate: [west]            # takes no part in training

outcome:                      # a column of each site's patients.csv
  column: marker
  positive: positive

validation:
  folds: 5                    # every step below is fitted again inside each fold

seed: 0

models:
  radiomics:
    inputs:
      radiomics: wavelet      # 851 features of each tumour
    harmonize: combat         # removes each site's shift and scale
    select:
      - mrmr: 20              # keeps 20 relevant features that repeat each other least
      - lasso                 # thins them out, with a penalty chosen in inner folds
    classifier: logistic

  clinical:                   # for comparison: what the table alone tells
    inputs:
      columns: [age, sex]
    classifier: logistic
