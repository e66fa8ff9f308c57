bad-rows:
  given: model=flux prompt_file=rows.csv
  files: {rows.csv: "prompt,seed\na fox,seven\n"}
  miss: [seven, "7"]
unknown-columns:
  given: model=flux prompt_file=rows.csv
  files: {rows.csv: "prompt,notes\na fox,for the cover\n"}
  miss: [notes, "#notes"]
kubernetes-media:
  given: model=flux-kontext scheduler=kubernetes kubernetes.claim=data media=/home/a.png
  miss: [/home, /data]
