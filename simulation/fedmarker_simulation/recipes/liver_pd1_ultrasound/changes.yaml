paper:
  about: One center of 40 patients, validated by leave-one-out, with no ComBat.
  study:
    sites: {train: [north], validate: null}
    validation: leave_one_out
    models:
      GM: &alone {harmonize: none}
      DM: *alone
      DSM: *alone
      DSNM: *alone
reduced:
  about: >-
    Frames have 1,024 samples x 64 lines, not 4,096 x 128, and the search tries 4 feature counts,
    not 9.
  study:
    models:
      GM: &reduced {search: {select: {omp: [2, 5, 10, 13]}}}
      DM: *reduced
      DSM: *reduced
      DSNM: *reduced
tiny:
  about: >-
    Tiny: each site has 16 patients, or a lone one 26, with frames of 256 x 24, and the search
    tries 1 or 2 features.
  study:
    models:
      GM: &tiny {search: {select: {omp: [1, 2]}}}
      DM: *tiny
      DSM: *tiny
      DSNM: *tiny
