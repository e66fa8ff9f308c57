tp: 8
dcp: 8
