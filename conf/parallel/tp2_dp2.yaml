tp: 2
dp: 2
