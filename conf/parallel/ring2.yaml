tp: 1
ring: 2
