# What vllm-ascend reads, from its ascend_config.py, envs.py and platform.py in each release.
# `keys` of --additional-config are those of 0.35.0rc1. From 0.27.1rc1 it refuses any other, and
# `former_keys` has those that it took until a known release.
keys: [ascend_compilation_config, ascend_fusion_config, ascend_log_path, ascend_warmup_config, batch_job_sched_config,
  combine_quant_mode, dump_config, dump_config_path, enable_balance_scheduling, enable_cpu_binding, enable_flashcomm1,
  enable_force_eplb, enable_fused_mc2, enable_kv_nz, enable_kvpp, enable_mlapo, enable_pcp_embedding_lmhead_weight_sharding,
  enable_pcp_o_proj_weight_sharding, enable_prefill_mc2, enable_shared_expert_dp, enable_sp_by_pass, enable_sparse_li_c4,
  enable_sparse_li_c8, enable_sparse_sfa_c8, enable_sparse_sfa_turboquant, enable_transpose_kv_cache_by_block,
  eplb_config, expert_offload_config, finegrained_tp_config, force_eplb_peak_to_mean, fp8_mode, gdn_internal_prefill_checkpoints,
  gdn_prefill_backend, kda_prefill_backend, kv_pool_range_debug, kvpp_config, mc2_comm_alg, mega_moe_max_tokens,
  megamoe_shared_expert_fusion, mix_placement, mlapo_keep_prefill_weights, msmonitor_use_daemon, multistream_dsv4_dsa_overlap,
  multistream_engram_overlap, multistream_overlap_shared_expert, npu_op_timeout_seconds, num_head_replica,
  pa_shape_list, pd_head_ratio, pd_tp_ratio, quantized_all_reduce_config, recompute_scheduler_enable,
  refresh, rejection_sampler_config, rl_config, runtime_config, runtime_config_hot_reload, runtime_config_path,
  runtime_dump_dir, runtime_report_dir, scheduler_config, sfa_dcp_force_tmajor_restore, shared_engram,
  short_request_first_config, sparse_kv_offload_config, torch_npu_profiler_with_stack, weight_nz_mode,
  xlite_graph_config]
former_keys:
  c8_enable_reshape_optim: vllm_ascend<0.35.0rc1
  draft_window_size: vllm_ascend<0.35.0rc1
  dynamic_spec_config: vllm_ascend<0.35.0rc1
  enable_dsa_cp: vllm_ascend<0.35.0rc1
  enable_mc2_hierarchy_comm: vllm_ascend<0.35.0rc1
  enable_reduce_sample: vllm_ascend<0.30.0rc2
  profiling_chunk_config: vllm_ascend<0.35.0rc1

# The releases that no longer read each tuning variable, and the key that took its place.
removed_variables:
  VLLM_ASCEND_ENABLE_DBO: [vllm_ascend>=0.12.0rc1, null]
  VLLM_ASCEND_ENABLE_FLASHCOMM: [vllm_ascend>=0.20.2rc1, enable_flashcomm1]
  VLLM_ASCEND_ENABLE_MATMUL_ALLREDUCE: [vllm_ascend>=0.25.1rc1, null]
  VLLM_ASCEND_FLASHCOMM2_PARALLEL_SIZE: [vllm_ascend>=0.25.1rc1, null]
  VLLM_ASCEND_BALANCE_SCHEDULING: [vllm_ascend>=0.27.1rc1, enable_balance_scheduling]
  VLLM_ASCEND_ENABLE_FUSED_MC2: [vllm_ascend>=0.27.1rc1, enable_fused_mc2]
  VLLM_ASCEND_ENABLE_MLAPO: [vllm_ascend>=0.27.1rc1, enable_mlapo]
  VLLM_ASCEND_ENABLE_NZ: [vllm_ascend>=0.27.1rc1, weight_nz_mode]

# The releases that accept each quantisation method.
quantizations:
  ascend: vllm_ascend>=0.7.1rc1
  compressed-tensors: vllm_ascend>=0.12.0rc1
  fp8: vllm_ascend>=0.21.0rc1
  deepseek_v4_fp8: vllm_ascend>=0.21.0rc1
  mxfp8: vllm_ascend>=0.27.1rc1
  modelopt_mxfp8: vllm_ascend>=0.27.1rc1
  modelopt: vllm_ascend>=0.27.1rc1  # it stands for modelopt_mxfp8 where the checkpoint is of that format

# By chip series: the end of the tag of vllm-ascend's image, and the releases known to have that image.
images:
  A2: {suffix: "", versions: vllm_ascend}
  A3: {suffix: -a3, versions: vllm_ascend}
  310P: {suffix: -310p, versions: vllm_ascend}
  A5: {suffix: -a5, versions: vllm_ascend>=0.23.0}
