tp: 1
cfg: 2
