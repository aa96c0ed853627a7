# Response of advanced lung cancer to anti-PD-1 treatment, from robust CT features. After "Assessing
# the robustness of radiomics/deep learning approach in the identification of efficacy of anti-PD-1
# treatment in advanced or metastatic non-small cell lung carcinoma patients".
#
# Each site's patients.csv needs: patient_id; image, an enhanced CT; mask, the largest target lesion;
# response; and the baseline columns below. A patient who was scanned twice also has image_retest
# and mask_retest.
#
# Every site and the coordinator need the six networks' weights: `fedmarker weights fetch NETWORK`.
name: lung-response
sites:
  train: [north, east, south]
  validate: [west]                # only scores the finished models
outcome: {column: response, positive: responsive}
validation: {folds: 10}           # each fold needs 3 patients of each class, over the training sites
seed: 0
evaluation:
  baseline: [age, sex, smoker, histology, stage, egfr, alk, pdl1, chemotherapy]

models:
  # 7 x 13 x 12 = 1,092 candidates. The whole choice is made again inside each fold.
  search:
    # Keep features whose ICC is above 0.75 under thicker slices, rotation and a changed ROI, and
    # whose MAD is not zero. Repeat scans are reported; `retest: filter` would filter by them too.
    robustness: &robustness {icc: 0.75, retest: report}
    search:
      inputs:                     # each sees three slices at the largest cross-section
        radiomics: &radiomics {radiomics: {set: wavelet, mode: three_slices}}
        InceptionResNetV2: &inception_resnet_v2
          pretrained: {network: inception_resnet_v2, window: &lung {level: -600, width: 1500}}
        InceptionV3: &inception_v3 {pretrained: {network: inception_v3, window: *lung}}
        ResNet50: &resnet50 {pretrained: {network: resnet50, window: *lung}}
        VGG16: &vgg16 {pretrained: {network: vgg16, window: *lung}}
        VGG19: &vgg19 {pretrained: {network: vgg19, window: *lung}}
        Xception: &xception {pretrained: {network: xception, window: *lung}}
      select:                     # each ranks 20 features; recursive addition then picks how many
        - [chsq, rfa]
        - [relf, rfa]
        - [mim, rfa]
        - [fscr, rfa]
        - [mifs, rfa]
        - [gini, rfa]
        - [icap, rfa]
        - [jmi, rfa]
        - [cife, rfa]
        - [cmim, rfa]
        - [disr, rfa]
        - [mrmr, rfa]
        - [tscr, rfa]
      resample: smote             # on training patients only, after selection
      classifier: [logistic, knn, qda, linear_svm, rbf_svm, xgboost, mlp, gaussian_process,
                   decision_tree, naive_bayes, random_forest, adaboost]

  # The paper's winning steps on each extractor. These give each one's ICCs, and may be deleted.
  radiomics: &winner
    inputs: *radiomics
    robustness: *robustness
    select: [relf, rfa]
    resample: smote
    classifier: knn
  InceptionResNetV2: {<<: *winner, inputs: *inception_resnet_v2}
  InceptionV3: {<<: *winner, inputs: *inception_v3}
  ResNet50: {<<: *winner, inputs: *resnet50}
  VGG16: {<<: *winner, inputs: *vgg16}
  VGG19: {<<: *winner, inputs: *vgg19}
  Xception: {<<: *winner, inputs: *xception}
