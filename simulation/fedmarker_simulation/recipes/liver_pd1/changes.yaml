paper:
  about: One center holds all patients and sets a fifth aside for testing. Its figures are not grouped.
  study:
    sites: {train: [north], validate: null}
    validation: {holdout: 0.2}
    min_cell: 1

reduced:
  about: >-
    Networks see one slice of 32 pixels, not 40 of 128, and train for 10 rounds, not 200.
    ResTransNet and the ViT are their smallest presets, and SENet-154 is left out.
  study:
    models:
      restransnet: &small
        network: {restransnet: {preset: small}}
        crop: &crop {size: 32, spacing_mm: 1.0, slices: 1}
        training: &training {rounds: 10, batch_size: 16}
      oversampling: *small
      reweighting: *small
      resnet50: {crop: *crop, training: *training}
      densenet121: {crop: *crop, training: *training}
      senet154: null
      vit: {network: {vit: {preset: tiny, patch: 8}}, crop: *crop, training: *training}

tiny:
  about: The tiny run has 48 patients, one round, and of the baselines only the ViT.
  study:
    models:
      restransnet: &brief {crop: {size: 16, spacing_mm: 2.0}, training: {rounds: 1}}
      oversampling: *brief
      reweighting: *brief
      resnet50: null
      densenet121: null
      vit: *brief
