paper:
  about: One center trains, and a second validates.
  study:
    sites: {train: [north]}

reduced:
  about: >-
    The network starts from random weights, sees 32 pixels, not 224, and trains for 8 rounds, not 30,
    without early stopping. Radiomics has 321 features, not 4,785. There are 3 inner folds, not 5.
  study:
    validation: {folds: null, inner_folds: 3}
    models:
      deep:
        network: attention_cnn
        crop: {size: 32, mask_dilation: 6}
        training: {rounds: 8, early_stopping: false}
      radiomics:
        search: {inputs: {radiomics: original}}

tiny:
  about: The tiny run has 54 patients, one round, 10 ranked features and three classifiers.
  study:
    models:
      deep: {training: {rounds: 1}}
      radiomics:
        search: {select: [{mrmr: 10}], classifier: [logistic, knn, naive_bayes]}
