tp: 1
ring: 4
