paper:
  about: One center has all 157 patients, and no other validates.
  study:
    sites: {train: [north], validate: null}
reduced:
  about: >-
    No weights are needed, since two sets of radiomics stand in for the six pretrained networks.
    The search has 3 x 13 x 12 = 468 candidates in 4 folds, not 1,092 in 10. It ranks 5 features,
    not 20, and its ensembles have 10 trees. Tumours are about 18 mm across, not 32.
  study:
    validation: {folds: 4}
    models:
      search:
        search:
          inputs:
            <<: &networks
              {InceptionResNetV2: null, InceptionV3: null, ResNet50: null, VGG16: null, VGG19: null,
               Xception: null}
            stand-in 2D: &flat {radiomics: {set: original, mode: 2d}}
            stand-in 3D: &whole {radiomics: original}
          select:
            - [{chsq: 5}, rfa]
            - [{relf: 5}, rfa]
            - [{mim: 5}, rfa]
            - [{fscr: 5}, rfa]
            - [{mifs: 5}, rfa]
            - [{gini: 5}, rfa]
            - [{icap: 5}, rfa]
            - [{jmi: 5}, rfa]
            - [{cife: 5}, rfa]
            - [{cmim: 5}, rfa]
            - [{disr: 5}, rfa]
            - [{mrmr: 5}, rfa]
            - [{tscr: 5}, rfa]
          classifier: [logistic, knn, qda, linear_svm, rbf_svm, {xgboost: 10}, mlp, gaussian_process,
                       decision_tree, naive_bayes, {random_forest: 10}, {adaboost: 10}]
      <<: *networks
      radiomics: {select: [{relf: 5}, rfa]}
      stand-in 2D: &winner
        inputs: *flat
        robustness: true
        select: [{relf: 5}, rfa]
        resample: smote
        classifier: knn
      stand-in 3D: {<<: *winner, inputs: *whole}
tiny:
  about: >-
    Tiny: at most 48 patients, no wavelets, one stand-in, and 2 x 2 x 2 = 8 candidates.
  study:
    models:
      search:
        search:
          inputs:
            radiomics: &plain {radiomics: {set: original}}
            stand-in 3D: null
          select: [[{relf: 3}, rfa], [{cife: 3}, rfa]]
          classifier: [knn, naive_bayes]
      radiomics: {inputs: *plain}
      stand-in 3D: null
