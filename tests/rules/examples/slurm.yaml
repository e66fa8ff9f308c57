slurm-image:
  given: model=smollm2 platform=cpu scheduler=slurm "engine.image='vllm openai'"
  miss: {given: [vllm openai, 'nvcr.io#nvidia/vllm:26.01']}
slurm-mount:
  given: model=smollm2 platform=cpu scheduler=slurm engine.image=vllm container.runtime=pyxis "container.mounts=['/a,b:/data']"
  miss: {given: [pyxis, apptainer]}
slurm-restarts:
  given: model=smollm2 platform=cpu scheduler=slurm slurm.detach=true serve.restarts=2
  miss: {given: [slurm.detach=true, slurm.detach=false]}
slurm-runtime:
  given: model=smollm2 platform=cpu scheduler=slurm engine.image=vllm
  mode: run
  files: {bin/srun: "#!/bin/sh\necho --container"}
  miss: {files: {bin/srun: "#!/bin/sh\necho --container-image"}}
