paper:
  about: One center holds all patients and sets a fifth aside for testing. Its figures are not grouped.
  study:
    sites: {train: [north], validate: null}
    validation: {holdout: 0.2}
    min_cell: 1

reduced:
  about: >-
    ResTransNet is its small preset, sees 2 slices of 24 pixels, not 40 of 128, in a narrower window,
    and trains with Adam for 30 rounds, not 200. The baselines get 2 rounds on one slice, too few to
    learn. The ViT is the tiny one, and SENet-154 is left out. Figures are not grouped.
  study:
    min_cell: 1
    models:
      restransnet: &small
        network: {restransnet: {preset: small}}
        crop: {window: {level: 65, width: 120}, size: 24, spacing_mm: 1.0, slices: 2}
        training: {rounds: 30, batch_size: 16, optimizer: adam, learning_rate: 0.001, schedule: cosine,
                   step_rounds: null, step_factor: null, momentum: null}
      oversampling: *small
      reweighting: *small
      resnet50: &baseline {crop: {size: 32, slices: 1}, training: {rounds: 2, batch_size: 16}}
      densenet121: *baseline
      senet154: null
      vit: {<<: *baseline, network: {vit: {preset: tiny, patch: 8}}}

tiny:
  about: The tiny run has 48 patients, one round, and of the baselines only the ViT.
  study:
    models:
      restransnet: &brief {crop: {size: 16, slices: 1}, training: {rounds: 1}}
      oversampling: *brief
      reweighting: *brief
      resnet50: null
      densenet121: null
      vit: *brief
