# What a Hydra launcher is handed. Each job's own settings are composed when it starts.
defaults:
  - _self_
  - override hydra/job_logging: none
  - override hydra/hydra_logging: none

number: 0
folder: .
hydra:
  output_subdir: null
  job:
    chdir: false
  sweep:
    dir: ${folder}
    subdir: .
