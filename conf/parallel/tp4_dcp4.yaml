tp: 4
dcp: 4
