tp: 1
ulysses: 4
