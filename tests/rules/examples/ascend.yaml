ascend-310p-context:
  script: vllm serve my/model
  model: llama-long
  given: platform=npu 'platform.device='"'"'310P'"'"'' versions.vllm_ascend=0.23.0
  miss: {given: ['''platform.device=''"''"''310P''"''"''''', '']}
ascend-310p-graphs:
  script: vllm serve my/model
  given: platform=npu 'platform.device='"'"'310P'"'"'' versions.vllm_ascend=0.11.0
  miss: {given: ['''platform.device=''"''"''310P''"''"''''', '']}
ascend-310p-hybrid-mtp:
  script: vllm serve my/model --enable-prefix-caching --speculative-config.method mtp
  model: llama
  config: {linear_num_value_heads: 16}
  given: platform=npu 'platform.device='"'"'310P'"'"'' versions.vllm_ascend=0.23.0
  miss: {given: versions.vllm_ascend=0.24.0rc1}
ascend-310p-shared-experts:
  script: vllm serve my/model
  model: qwen3-moe
  config: {shared_expert_intermediate_size: 1024}
  given: platform=npu 'platform.device='"'"'310P'"'"'' versions.vllm_ascend=0.18.0
  miss: {given: versions.vllm_ascend=0.19.1rc1}
ascend-310p-unknown-chip:
  script: vllm serve my/model
  given: platform=npu 'platform.device='"'"'310P'"'"'' versions.vllm_ascend=0.10.1rc1
  miss: {given: versions.vllm_ascend=0.10.2rc1}
ascend-310p-unmaintained:
  script: vllm serve my/model
  given: platform=npu 'platform.device='"'"'310P'"'"'' versions.vllm_ascend=0.11.0
  miss: {given: ['''platform.device=''"''"''310P''"''"''''', '']}
ascend-310p/ep:
  script: vllm serve my/model -tp 2 -ep
  given: platform=npu 'platform.device='"'"'310P'"'"'' versions.vllm_ascend=0.23.0
  miss: {script: [-tp 2, -tp 1]}
ascend-310p/kv-transfer:
  script: 'vllm serve my/model --kv-transfer-config ''{"kv_connector": "MooncakeConnectorV1", "kv_role": "kv_producer", "kv_connector_extra_config": {"prefill": {"tp_size": 8}}}'''
  given: platform=npu versions.vllm_ascend=0.18.0 versions.transformers=5.0.0 platform.device=310P
  miss: {script: [' --kv-transfer-config ''{"kv_connector": "MooncakeConnectorV1", "kv_role": "kv_producer", "kv_connector_extra_config": {"prefill": {"tp_size": 8}}}''', '']}
ascend-310p/mla:
  script: vllm serve my/model
  model: llama
  config: {kv_lora_rank: 512}
  given: platform=npu 'platform.device='"'"'310P'"'"'' versions.vllm_ascend=0.23.0
  miss: {given: ['''platform.device=''"''"''310P''"''"''''', '']}
ascend-310p/release:
  script: vllm serve my/model
  given: platform=npu 'platform.device='"'"'310P'"'"'' versions.vllm_ascend=0.9.1
  miss: {given: versions.vllm_ascend=0.9.2rc1}
ascend-bfloat16:
  given: model=qwen3-omni platform=npu platform.device=310P
  miss: {given: platform.device=910B2}
ascend-chip-unsupported/310b:
  script: vllm serve /m
  given: platform=npu versions.vllm_ascend=0.12.0rc1 platform.device=310B
  miss: {given: platform.device=910B2}
ascend-chip-unsupported/first-910:
  script: vllm serve my/model
  given: platform=npu versions.vllm_ascend=0.12.0rc1 platform.device=910A
  miss: {given: platform.device=910B2}
ascend-chunk-profiling-without-pp:
  script: vllm serve my/model --additional-config.profiling_chunk_config.enabled true
  given: platform=npu versions.vllm_ascend=0.23.0
  miss: {script: [' --additional-config.profiling_chunk_config.enabled true', '']}
ascend-config-key:
  script: vllm serve /m --additional-config '{"no_such_key":1}'
  given: platform=npu versions.vllm_ascend=0.37.0rc1
  miss: {script: [' --additional-config ''{"no_such_key":1}''', '']}
ascend-cuda-setting:
  script: vllm serve my/model --attention-backend FLASHINFER
  given: platform=npu versions.vllm_ascend=0.23.0
  miss: {script: [' --attention-backend FLASHINFER', '']}
ascend-dcp/sparse:
  script: vllm serve my/model -dcp 2
  model: llama
  config: {index_topk: 2048}
  given: platform=npu versions.vllm_ascend=0.23.0
  miss: {script: [-dcp 2, -dcp 1]}
ascend-dcp/without-mla:
  script: vllm serve my/model -dcp 2
  model: llama
  given: platform=npu versions.vllm_ascend=0.35.0rc1
  miss: {script: [-dcp 2, -dcp 1]}
ascend-device-order:
  script: ASCEND_RT_VISIBLE_DEVICES=2,1 vllm serve my/model
  given: platform=npu versions.vllm_ascend=0.23.0
  miss: {script: ['ASCEND_RT_VISIBLE_DEVICES=2,1 ', '']}
ascend-dynamic-eplb-variable:
  script: vllm serve org/model --additional-config.eplb_config.dynamic_eplb true
  given: platform=npu versions.vllm_ascend=0.23.0
  miss: {script: [' --additional-config.eplb_config.dynamic_eplb true', '']}
ascend-eagle3-with-graphs:
  script: vllm serve my/model --speculative-config '{"method":"eagle3","model":"org/eagle3","num_speculative_tokens":2}'
  given: platform=npu versions.vllm_ascend=0.10.0rc1
  miss: {given: versions.vllm_ascend=0.10.1rc1}
ascend-early-prefix-cache:
  script: vllm serve my/model --enable-prefix-caching
  given: platform=npu versions.vllm_ascend=0.7.1rc1
  miss: {given: versions.vllm_ascend=0.7.3}
ascend-early-reranker:
  script: vllm serve my/model
  model: llama
  config: {architectures: [XLMRobertaForSequenceClassification]}
  given: platform=npu versions.vllm_ascend=0.9.2rc1
  miss: {given: versions.vllm_ascend=0.10.0rc1}
ascend-encoder-only:
  script: vllm serve my/model
  model: llama
  config: {model_type: bert}
  given: platform=npu versions.vllm_ascend=0.10.0rc1
  miss: {given: versions.vllm_ascend=0.9.2rc1}
ascend-flashcomm:
  script: VLLM_ASCEND_ENABLE_FLASHCOMM1=1 vllm serve my/model
  given: platform=npu versions.vllm_ascend=0.23.0
  miss: {script: [VLLM_ASCEND_ENABLE_FLASHCOMM1=1, VLLM_ASCEND_ENABLE_FLASHCOMM1=2]}
ascend-flashcomm-speculative:
  script: VLLM_ASCEND_ENABLE_FLASHCOMM1=1 vllm serve my/model -tp 4 -cc.cudagraph_mode FULL_DECODE_ONLY --speculative-config.num_speculative_tokens 5
  given: platform=npu versions.vllm_ascend=0.23.0
  miss: {script: [VLLM_ASCEND_ENABLE_FLASHCOMM1=1, VLLM_ASCEND_ENABLE_FLASHCOMM1=2]}
ascend-fp8:
  script: vllm serve my/model
  model: llama
  config: {quantization_config: {quant_method: fp8, weight_block_size: [128, 128]}}
  given: platform=npu versions.vllm_ascend=0.30.0rc2
  miss: {given: versions.vllm_ascend=0.20.2rc1}
ascend-full-decode-broken:
  script: vllm serve my/model -cc.cudagraph_mode FULL_DECODE_ONLY
  model: llama
  config: {model_type: qwen3}
  given: platform=npu versions.vllm_ascend=0.12.0rc1
  miss: {given: versions.vllm_ascend=0.13.0rc1}
ascend-fused-mc2-hierarchy:
  script: VLLM_ASCEND_ENABLE_FUSED_MC2=1 vllm serve my/model --additional-config.enable_mc2_hierarchy_comm true
  given: platform=npu versions.vllm_ascend=0.23.0
  miss: {script: [' --additional-config.enable_mc2_hierarchy_comm true', '']}
ascend-graph-model:
  script: vllm serve my/model
  model: llama
  config: {model_type: deepseek_v3}
  given: platform=npu versions.vllm_ascend=0.10.2rc1
  miss: {given: versions.vllm_ascend=0.11.0rc0}
ascend-graph-streams:
  script: vllm serve my/model -tp 2 -dp 2 -ep
  model: qwen3-moe
  config: {num_hidden_layers: 94}
  given: platform=npu versions.vllm_ascend=0.11.0
  miss: {script: [-tp 2, -tp 1]}
ascend-graphs-with-dp-ep:
  script: vllm serve my/model -dp 2 --enable-expert-parallel
  given: platform=npu versions.vllm_ascend=0.10.0rc1
  miss: {script: [-dp 2, -dp 1]}
ascend-hybrid-mtp-crash:
  script: vllm serve my/model --enable-prefix-caching --speculative-config.method mtp
  model: llama
  config: {linear_num_value_heads: 16}
  given: platform=npu versions.vllm_ascend=0.19.1rc1
  miss: {given: versions.vllm_ascend=0.20.2rc1}
ascend-image-load-crash:
  given: model=qwen2.5-vl-72b platform=npu versions.vllm_ascend=0.11.0rc1
  miss: {given: versions.vllm_ascend=0.11.0}
ascend-kv-cache-dtype:
  script: vllm serve my/model --kv-cache-dtype fp8
  model: llama
  given: platform=npu versions.vllm_ascend=0.28.0rc1
  miss: {script: [' --kv-cache-dtype fp8', '']}
ascend-kv-role/balance-key:
  script: 'vllm serve org/model --kv-transfer-config ''{"kv_connector": "MooncakeConnectorV1", "kv_role": "kv_producer"}'' --additional-config.enable_balance_scheduling true'
  given: platform=npu versions.vllm_ascend=0.23.0
  miss: {script: [kv_producer, kv_both]}
ascend-kv-role/balance-variable:
  script: 'VLLM_ASCEND_BALANCE_SCHEDULING=1 vllm serve my/model --kv-transfer-config ''{"kv_connector": "MooncakeConnectorV1", "kv_role": "kv_producer", "kv_connector_extra_config": {}}'''
  given: platform=npu versions.vllm_ascend=0.23.0
  miss: {script: [VLLM_ASCEND_BALANCE_SCHEDULING=1, VLLM_ASCEND_BALANCE_SCHEDULING=2]}
ascend-kv-role/kv-nz:
  script: 'vllm serve org/model --kv-transfer-config ''{"kv_connector": "MooncakeConnectorV1", "kv_role": "kv_producer"}'' --additional-config.enable_kv_nz true'
  given: platform=npu versions.vllm_ascend=0.23.0
  miss: {script: [kv_producer, kv_consumer]}
ascend-kv-role/layer-sharding:
  script: 'vllm serve org/model --kv-transfer-config ''{"kv_connector": "MooncakeConnectorV1", "kv_role": "kv_consumer"}'' --additional-config ''{"layer_sharding": ["o_proj"]}'''
  given: platform=npu versions.vllm_ascend=0.23.0
  miss: {script: [kv_consumer, kv_producer]}
ascend-kv-role/recompute:
  script: vllm serve my/model --additional-config.recompute_scheduler_enable true
  given: platform=npu versions.vllm_ascend=0.23.0
  miss: {script: [' --additional-config.recompute_scheduler_enable true', '']}
ascend-kv-transfer:
  script: 'vllm serve my/model -dcp 2 --kv-transfer-config ''{"kv_connector": "MooncakeConnectorV1", "kv_role": "kv_producer", "kv_connector_extra_config": {}}'''
  model: llama
  given: platform=npu versions.vllm_ascend=0.23.0
  miss: {script: [-dcp 2, -dcp 1]}
ascend-launch-blocking:
  script: ASCEND_LAUNCH_BLOCKING=1 vllm serve Qwen/Qwen2.5-VL-7B-Instruct
  given: platform=npu
  miss: {script: [ASCEND_LAUNCH_BLOCKING=1, ASCEND_LAUNCH_BLOCKING=2]}
ascend-load-format:
  script: vllm serve org/model-w8a8sc --load-format auto
  given: platform=npu versions.vllm_ascend=0.23.0
  miss: {script: [auto, sharded_state]}
ascend-lora-broken:
  script: vllm serve my/model --enable-lora
  given: platform=npu versions.vllm_ascend=0.10.2rc1
  miss: {given: versions.vllm_ascend=0.11.0rc0}
ascend-lora-rank:
  script: vllm serve my/model -tp 2 --enable-lora
  model: llama
  config: {model_type: qwen3_5, linear_num_value_heads: 16}
  given: platform=npu versions.vllm_ascend=0.23.0
  miss: {script: [-tp 2, -tp 1]}
ascend-lora-with-graphs:
  script: VLLM_USE_V1=1 vllm serve my/model --enable-lora
  given: platform=npu versions.vllm_ascend=0.9.1rc1
  miss: {script: [VLLM_USE_V1=1, VLLM_USE_V1=2]}
ascend-mllama:
  script: vllm serve my/model
  model: llama
  config: {model_type: mllama}
  given: platform=npu versions.vllm_ascend=0.10.0rc1
  miss: {given: versions.vllm_ascend=0.9.1}
ascend-modelslim-flag/not-detected:
  script: vllm serve my/m-W8A8
  model: llama
  given: platform=npu versions.vllm_ascend=0.16.0rc1
  miss: {given: versions.vllm_ascend=0.17.0rc1}
ascend-modelslim-flag/plain-checkpoint:
  script: vllm serve Qwen/Qwen3-8B -q ascend
  given: platform=npu versions.vllm_ascend=0.23.0
  miss: {script: [' -q ascend', '']}
ascend-modelslim-flag/unknown-to-parser:
  script: vllm serve my/model -q ascend
  given: platform=npu versions.vllm_ascend=0.8.5rc1
  miss: {given: versions.vllm_ascend=0.9.0rc2}
ascend-module-tp:
  script: vllm serve my/model --additional-config.finegrained_tp_config.lmhead_tensor_parallel_size 4
  given: platform=npu versions.vllm_ascend=0.23.0
  miss: {script: [' --additional-config.finegrained_tp_config.lmhead_tensor_parallel_size 4', '']}
ascend-mtp-with-pp:
  script: vllm serve my/model -pp 2 --speculative-config.method mtp
  given: platform=npu versions.vllm_ascend=0.23.0
  miss: {script: [-pp 2, -pp 1]}
ascend-one-wide-head:
  script: vllm serve my/model -tp 16
  model: llama
  config: {model_type: qwen3_next}
  given: platform=npu versions.vllm_ascend=0.23.0
  miss: {script: [-tp 16, -tp 8]}
ascend-pcp-removed:
  script: vllm serve my/model -pcp 2
  given: platform=npu versions.vllm_ascend=0.26.0rc1
  miss: {script: [-pcp 2, -pcp 1]}
ascend-pcp-with-dp:
  script: vllm serve my/model -pcp 2 -dp 2
  given: platform=npu versions.vllm_ascend=0.23.0
  miss: {script: [-pcp 2, -pcp 1]}
ascend-pcp-with-pp:
  script: vllm serve my/model -pcp 2 -pp 2
  given: platform=npu versions.vllm_ascend=0.23.0
  miss: {script: [-pcp 2, -pcp 1]}
ascend-pp-on-v1:
  script: VLLM_USE_V1=1 vllm serve my/model -pp 2
  given: platform=npu versions.vllm_ascend=0.9.1
  miss: {script: [VLLM_USE_V1=1, VLLM_USE_V1=2]}
ascend-prefix-block-size:
  script: vllm serve my/model --enable-prefix-caching --block-size 16
  given: platform=npu versions.vllm_ascend=0.7.3
  miss: {script: [--block-size 16, --block-size 15]}
ascend-quantization:
  script: vllm serve /data/DeepSeek-R1
  given: platform=npu versions.vllm_ascend=0.18.0
  miss: {given: versions.vllm_ascend=0.21.0rc1}
ascend-ray-with-ep:
  script: vllm serve my/model --enable-expert-parallel --distributed-executor-backend ray
  given: platform=npu versions.vllm_ascend=0.11.0rc2
  miss: {given: versions.vllm_ascend=0.11.0}
ascend-scheduler:
  script: vllm serve my/model --additional-config.ascend_scheduler_config.enabled true --max-model-len 4096 --max-num-batched-tokens 2048
  model: llama
  config: {kv_lora_rank: 512}
  given: platform=npu versions.vllm_ascend=0.9.1
  miss: {script: [--max-model-len 4096, --max-model-len 2048]}
ascend-sharded-lora:
  script: vllm serve my/model -tp 2 --enable-lora --fully-sharded-loras
  given: platform=npu versions.vllm_ascend=0.13.0
  miss: {script: [-tp 2, -tp 1]}
ascend-sleep-allocator:
  script: PYTORCH_NPU_ALLOC_CONF=expandable_segments:True vllm serve my/model --enable-sleep-mode
  given: platform=npu versions.vllm_ascend=0.23.0
  miss: {script: [' --enable-sleep-mode', '']}
ascend-speculative-tokens:
  script: vllm serve Qwen/Qwen2.5-VL-7B-Instruct --spec-tokens=16
  given: platform=npu versions.vllm_ascend=0.23.0
  miss: {script: [--spec-tokens=16, --spec-tokens=8]}
ascend-torchair:
  script: vllm serve my/model --additional-config.torchair_graph_config.enabled true
  model: llama
  given: platform=npu versions.vllm_ascend=0.10.0rc1
  miss: {script: [' --additional-config.torchair_graph_config.enabled true', '']}
ascend-upstream-eplb:
  script: vllm serve my/model --enable-eplb
  given: platform=npu versions.vllm_ascend=0.30.0rc2
  miss: {given: versions.vllm_ascend=0.32.0rc1}
ascend-v0-engine:
  script: VLLM_USE_V1=0 vllm serve my/model
  given: platform=npu versions.vllm_ascend=0.10.0rc1
  miss: {script: [VLLM_USE_V1=0, VLLM_USE_V1=1]}
ascend-variable-removed:
  script: VLLM_ASCEND_ENABLE_NZ=1 vllm serve my/model
  given: platform=npu versions.vllm_ascend=0.35.0rc1
  miss: {script: ['VLLM_ASCEND_ENABLE_NZ=1 ', '']}
ascend-weight-only:
  script: vllm serve my/model
  model: qwen3-moe
  config: {quantization_config: {quant_method: compressed-tensors, config_groups: {g: {targets: [Linear], weights: {num_bits: 4, type: int, group_size: 128}}}, ignore: [lm_head]}}
  given: platform=npu versions.vllm_ascend=0.23.0
  miss: {given: versions.vllm_ascend=0.11.0}
ascend-whisper:
  script: vllm serve my/model
  model: llama
  config: {model_type: whisper}
  given: platform=npu versions.vllm_ascend=0.11.0
  miss: {given: versions.vllm_ascend=0.13.0rc2}
ascend-xlite-speculative:
  script: vllm serve my/model --additional-config.xlite_graph_config.enabled true --speculative-config.num_speculative_tokens 1
  given: platform=npu versions.vllm_ascend=0.18.0
  miss: {script: [' --speculative-config.num_speculative_tokens 1', '']}
ascend-xlite-with-pp:
  script: vllm serve my/model --additional-config.xlite_graph_config.enabled true -pp 2
  given: platform=npu versions.vllm_ascend=0.23.0
  miss: {script: [-pp 2, -pp 1]}
