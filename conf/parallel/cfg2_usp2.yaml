tp: 1
cfg: 2
ulysses: 2
