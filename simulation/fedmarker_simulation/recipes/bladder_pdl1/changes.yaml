paper:
  about: One center trains, and a second validates.
  study:
    sites: {train: [north]}

reduced:
  about: >-
    The network starts from random weights, sees 32 pixels, not 224, without equalisation, and trains
    for 5 rounds, not 30, in batches of 16, at a tenth of the rate and without early stopping.
    Radiomics has 321 features, not 4,785. There are 3 inner folds, not 5.
  study:
    validation: {folds: null, inner_folds: 3}
    models:
      deep:
        network: attention_cnn
        crop: {size: 32, equalise: false, mask_dilation: 6}
        training: {rounds: 5, batch_size: 16, learning_rate: 0.0001, early_stopping: false}
      radiomics:
        search: {inputs: {radiomics: original}}

tiny:
  about: >-
    The tiny run has 54 patients, one round, ungrouped figures, and three classifiers on 10 ranked
    features of one phase. It screens at p < 0.5, its nomogram stacks the clinical model in place of
    the network, and no hospital fits alone.
  study:
    min_cell: 1
    evaluation: {alone: [], pooled: false}
    models:
      deep: {training: {rounds: 1}}
      radiomics:
        search:
          inputs: {phases: [nephrographic]}
          select: [{mrmr: 10}]
          classifier: [logistic, knn, naive_bayes]
      clinical: {select: [{screen: {p: 0.5}}]}
      nomogram: {inputs: {scores: [clinical]}}
