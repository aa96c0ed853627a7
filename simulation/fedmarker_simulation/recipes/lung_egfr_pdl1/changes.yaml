paper:
  about: One hospital holds all patients, and a fifth of them test the models. Nothing is harmonized.
  study:
    sites: {train: [north], validate: null}
    models:
      RA: {harmonize: none}
      JO: {harmonize: none}

reduced:
  about: >-
    There are 295 patients in place of 3,816, with larger shares of PD-L1 tests and of the rare classes.
    The networks have 0.5 M untrained weights in place of 34 M pretrained ones, cubes of 18 voxels in
    place of 36, and 6 rounds in place of 40. There are 107 radiomics features in place of 1,595, and
    3 inner folds in place of 5. A min_cell of 1 lets the report show the small groups.
  study:
    min_cell: 1
    validation: {inner_folds: 3}
    models:
      DL: &reduced
        network: {dual_resnet18: {preset: small, pretrained: null}}
        crop: {size: 18, spacing_mm: 1.6}
        training: {rounds: 6, batch_size: 16}
      RA:
        inputs: {radiomics: original}
      JO:
        <<: *reduced
        inputs: {radiomics: original}

tiny:
  about: >-
    Then it is cut to 70 patients, cubes of 12 voxels, one round, one finding and a fixed LASSO
    penalty, without subgroups.
  study:
    evaluation: {volume: false, pooled: false, site_effects: false, subgroups: null}
    outcomes: {enlarged_nodes: null}
    models:
      DL: &tiny
        crop: {size: 12, spacing_mm: 2.4}
        training: {rounds: 1}
      RA:
        select: [{variance: 0.8}, {lasso: {C: 1.0}}]
      JO: *tiny
      findings: {outcomes: [pleural_traction]}
