# What every command's config has.
seed: 0

hydra:
  job:
    name: iad
  # Microseconds keep apart runs that start in one second.
  run:
    dir: outputs/${now:%Y-%m-%d}/${now:%H-%M-%S-%f}
  sweep:
    dir: outputs/${now:%Y-%m-%d}/${now:%H-%M-%S-%f}
