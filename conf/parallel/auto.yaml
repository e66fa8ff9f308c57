tp: 1
auto: true
