tp: 4
dp: 4
ep: true
