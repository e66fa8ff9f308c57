bad-rows:
  given: model=flux prompt_file=rows.csv
  files: {rows.csv: "prompt,seed\na fox,seven\n"}
  miss: {files: {rows.csv: "prompt,seed\na fox,7.0\n"}}
unknown-columns:
  given: model=flux prompt_file=rows.csv
  files: {rows.csv: "prompt,notes\na fox,for the cover\n"}
  miss: {files: {rows.csv: "prompt,#notes\na fox,for the cover\n"}}
kubernetes-media:
  given: model=flux-kontext scheduler=kubernetes kubernetes.claim=data media=/home/a.png
  miss: {given: [/home, /data]}
