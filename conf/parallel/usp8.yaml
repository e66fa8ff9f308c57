tp: 1
ulysses: 8
