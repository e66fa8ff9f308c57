tp: 1
dp: 2
