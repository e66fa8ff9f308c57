# The made-up ssh runs each command in the host's own folder, which is also first on its PATH.
ssh-hosts:
  given: model=smollm2 scheduler=ssh cluster.hosts=[a,b] platform.nodes=3
  miss: {given: [nodes=3, nodes=2]}
ssh-unchecked:
  given: model=smollm2 scheduler=ssh cluster.hosts=[a]
  miss: {given: scheduler=slurm}
ssh-paths:
  given: model=smollm2 scheduler=ssh cluster.hosts=[a] engine.python=venv/bin/python
  miss: {given: [=venv, =/opt/venv]}
ssh-unreachable:
  given: &two model=smollm2 scheduler=ssh cluster.hosts=[a,b] parallel.pp=2
  mode: run
  files: &hosts
    bin/ssh: &ssh |
      #!/bin/sh
      while [ "$1" != -- ]; do shift; done
      cd "$2" || exit 255
      HOME=$PWD PYTHONPATH=$PWD PATH=$PWD:/usr/bin:/bin exec /bin/sh -c "$3"
    a/nvidia-smi: &h100 "#!/bin/sh\necho '0, GPU-a, 81559, 81000, 570.86, NVIDIA H100 80GB HBM3, 9.0'\n"
  miss: {files: {b/nvidia-smi: *h100}}
ssh-network:
  given: model=smollm2 scheduler=ssh cluster.hosts=[a] cluster.interface=absent0
  mode: run
  files: *hosts
  miss: {given: [absent0, lo]}
ssh-port-busy:
  given: model=smollm2 scheduler=ssh cluster.hosts=[a] 'serve.port=${oc.env:BUSY_PORT}'
  mode: run
  files: *hosts
  miss: {given: ~serve.port}
ssh-platform:
  given: model=smollm2 scheduler=ssh cluster.hosts=[a] platform=npu
  mode: run
  files: *hosts
  miss: {given: [npu, cuda]}
ssh-devices-differ:
  given: *two
  mode: run
  files:
    <<: *hosts
    b/nvidia-smi: "#!/bin/sh\necho '0, GPU-b, 46068, 46000, 570.86, NVIDIA L40S, 8.9'\n"
  miss: {files: {b/nvidia-smi: *h100}}
ssh-devices-busy:
  given: model=smollm2 scheduler=ssh cluster.hosts=[a] engine.memory_fraction=0.9
  mode: run
  files:
    bin/ssh: *ssh
    a/nvidia-smi: "#!/bin/sh\necho '0, GPU-a, 81559, 20000, 570.86, NVIDIA H100 80GB HBM3, 9.0'\n"
  miss: {files: {a/nvidia-smi: *h100}}
ssh-releases:
  given: *two
  mode: run
  files:
    bin/ssh: *ssh
    a/torch-0.dist-info/METADATA: &torch "Name: torch\nVersion: 2.13.0\n"
    b/torch-0.dist-info/METADATA: *torch
    a/vllm-0.dist-info/METADATA: &vllm "Name: vllm\nVersion: 0.30.0\n"
    b/vllm-0.dist-info/METADATA: "Name: vllm\nVersion: 0.35.0\n"
  miss: {files: {b/vllm-0.dist-info/METADATA: *vllm}}
ssh-weights:
  given: model=hf model.path=/proc/self/cwd/model scheduler=ssh cluster.hosts=[a,b]
  mode: run
  files: {bin/ssh: *ssh, a/model/model.safetensors: whole, b/model/model.safetensors: cut}
  miss: {files: {b/model/model.safetensors: whole}}
