tp: 1
ulysses: 2
ring: 2
