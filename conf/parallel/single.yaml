tp: 1
