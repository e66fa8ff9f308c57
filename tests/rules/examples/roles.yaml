routing-unsupported:
  given: platform=cuda model=flux serve.replicas=2
  miss: {given: serve.replicas=1}
router-unused:
  given: platform=cuda model=smollm2 router.first_port=9000
  miss: {given: serve.replicas=2}
routed-setting:
  given: platform=cuda model=smollm2 +roles.decode.env.CUDA_VISIBLE_DEVICES=2,3
  miss: {given: [+roles.decode.env, roles.decode.replicas=1 +env]}
router-missing:
  given: platform=cpu model=smollm2 serve.replicas=2 router.python=bin/python
  mode: run
  files: {bin/python: "#!/bin/sh\necho '{}'\n"}
  miss:
    files: {bin/python: "#!/bin/sh\necho '{\"packages\": {\"vllm_router\": \"0.1.17\"}}'\n"}
router-ports:
  given: platform=cuda model=smollm2 serve.replicas=2 router.first_port=65534
  miss: {given: router.first_port=65533}
routed-nodes:
  given: platform=cuda model=smollm2 serve.replicas=2 scheduler=slurm platform.nodes=3
  miss: {given: serve.replicas=3}
memory-engines:
  given: platform=cpu model=smollm2 platform.memory_gib=8 serve.replicas=6
  miss: {given: serve.replicas=3}
routed-flag:
  given: platform=cuda model=smollm2 +roles.decode.engine.args.kv-transfer-config.kv_role=kv_producer
  miss: {given: [kv_producer, kv_both]}
router-routes:
  given: platform=cuda model=smollm2 +engine.args.runner=pooling roles.decode.replicas=2
  miss: {given: [roles.decode, serve]}
pair-connector:
  given: platform=cuda model=smollm2 +roles.decode.engine.args.kv-transfer-config.kv_connector=LMCacheConnectorV1
  miss: {given: [LMCacheConnectorV1, NixlConnector]}
pair-release:
  given: platform=cpu model=smollm2 roles.decode.replicas=1 versions.vllm=0.11.0
  miss: {given: versions.vllm=0.11.1}
pair-tp:
  given: platform=cuda model=smollm2 roles.prefill.parallel.tp=3 versions.vllm=0.13.0
  miss: {given: versions.vllm=0.23.0}
pair-axis:
  given: platform=cuda model=smollm2 roles.decode.parallel.pp=2
  miss: {given: [decode, prefill]}
pair-cache-type:
  given: platform=cuda model=smollm2 +roles.decode.engine.args.kv-cache-dtype=fp8
  miss: {given: +roles.prefill.engine.args.kv-cache-dtype=fp8}
pair-block-size:
  given: platform=cuda model=smollm2 +roles.prefill.engine.args.block-size=32
  miss: {given: [prefill, decode]}
pair-settings:
  given: platform=cuda model=deepseek-r1-pd +roles.decode.engine.args.speculative-config.method=mtp
  miss: {given: [method=mtp, method=ngram]}
