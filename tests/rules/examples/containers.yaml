container-runtime:
  given: &image model=smollm2 platform=cpu engine.image=some/image:1
  mode: run
  miss:
    files: &docker {bin/docker: "#!/bin/sh\n"}
container-image:
  given: *image
  mode: run
  files: {bin/docker: "#!/bin/sh\necho 'Error: No such image: some/image:1' >&2; exit 1\n"}
  miss: {files: *docker}
container-mount:
  given: model=smollm2 engine.image=some/image:1 container.mounts=[/usr:data]
  miss: {given: [":data", ":/data:ro"]}
container-options:
  given: model=smollm2 engine.image=some/image:1 container.options=[--detach]
  miss: {given: [--detach, "--memory,64g"]}
container-gpus:
  given: model=smollm2 platform=cuda engine.image=some/image:1
  mode: run
  files:
    bin/nvidia-smi: "#!/bin/sh\necho '0, GPU-a, 81559, 81000, 570.86, NVIDIA H100 80GB HBM3, 9.0'\n"
    bin/docker: |
      #!/bin/sh
      case "$*" in *--gpus*)
        echo 'docker: Error response from daemon: could not select device driver "" with capabilities: [[gpu]]' >&2
        exit 125
      esac
  miss: {files: *docker}
container-npu-numbers:
  given: model=smollm2 platform=npu engine.image=some/image:1 roles.decode.replicas=1
  miss: {given: "container.options=[--privileged]"}
container-unused:
  given: model=smollm2 container.runtime=podman
  miss: {given: engine.image=some/image:1}
