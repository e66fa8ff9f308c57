tp: 1
ulysses: 2
