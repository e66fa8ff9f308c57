topic: "vLLM: flags that need another setting"
kind: mirror
backends: [vllm]
rules:

- code: flag-needs
  source: vllm config/, engine/arg_utils.py, entrypoints/
  explanation: >-
    The release takes this flag only with another setting: --enable-log-outputs needs a log of requests.
  message: --{flag} needs {reason}
  fix: Add that, or drop the flag.
  checks:
    - name: log-outputs
      versions: vllm>=0.11
      flag: enable-log-outputs
      when: {args.enable-log-requests: false, args.disable-log-requests: {not: {is: false}}}
      reason: --enable-log-requests
      options: [{engine.args.enable-log-requests: true}]
    - name: media-limit
      versions: vllm>=0.6.3,<0.10.1rc0
      flag: limit-mm-per-prompt
      when: {args.limit-mm-per-prompt: {known: true}, reads_only_text: true}
      reason: a model that reads media
    - name: media-adapters
      versions: vllm>=0.10.2
      flag: default-mm-loras
      when: {args.default-mm-loras: {known: true}, reads_only_text: true}
      reason: a model that reads media
    - name: detailed-traces
      versions: vllm>=0.11.1
      flag: collect-detailed-traces
      when: {args.collect-detailed-traces: {known: true}, args.otlp-traces-endpoint: null}
      reason: --otlp-traces-endpoint
    - name: numa-nodes
      versions: vllm>=0.20,<0.34
      flag: numa-bind-nodes
      when: {args.numa-bind-nodes: {known: true}, args.numa-bind: false}
      reason: --numa-bind
      options: [{engine.args.numa-bind: true}]
    - name: numa-cpus
      versions: vllm>=0.20,<0.34
      flag: numa-bind-cpus
      when: {args.numa-bind-cpus: {known: true}, args.numa-bind: false}
      reason: --numa-bind
      options: [{engine.args.numa-bind: true}]
    - name: request-metrics
      versions: vllm>=0.25
      flag: enable-per-request-metrics
      when: {args.disable-log-stats: true}
      reason: the log of statistics
    - name: mamba-algorithm
      versions: vllm>=0.27
      flag: mamba-ssu-algorithm
      when: {args.mamba-ssu-algorithm: {known: true}, settings.mamba-backend: {not: {matches: ^flashinfer$}}}
      reason: --mamba-backend flashinfer
    - name: sampling-mask
      versions: vllm>=0.28
      flag: return-sampling-mask
      when: {settings.logprobs-mode: {not: processed_logprobs}}
      reason: --logprobs-mode processed_logprobs
      options: [{engine.args.logprobs-mode: processed_logprobs}]
    - name: fault-tolerance
      versions: vllm>=0.27
      flag: enable-fault-tolerance
      when:
        args.data-parallel-rank: null
        args.data-parallel-external-lb: null
        args.data-parallel-multi-port-external-lb: null
      reason: an external load balancer
    - name: speculation-metrics
      versions: vllm>=0.29
      flag: per-request-spec-decode-metrics
      when: {args.per-request-spec-decode-metrics: {known: true, not: none}, speculation: false}
      reason: speculative decoding
    - name: stochastic-rounding
      versions: vllm>=0.20
      flag: enable-mamba-cache-stochastic-rounding
      when: {settings.mamba-ssm-cache-dtype: [float32, bfloat16]}
      reason: a state cache in float16
      options: [{engine.args.mamba-ssm-cache-dtype: float16}]
    - name: torch-profiler
      versions: vllm>=0.16
      flag: profiler-config
      when:
        args.profiler-config: {known: true}
        any:
          - {args.profiler-config.profiler: torch, args.profiler-config.torch_profiler_dir: false}
          - {args.profiler-config.profiler: {not: torch}, args.profiler-config.torch_profiler_dir: true}
      reason: 'both "profiler": "torch" and torch_profiler_dir, or neither'
    - name: structured-whitespace
      versions: vllm>=0.11
      flag: structured-outputs-config
      when:
        args.structured-outputs-config: {known: true}
        settings.structured-outputs-config.disable_any_whitespace: {is: true}
        settings.structured-outputs-config.backend: {not: [xgrammar, guidance]}
      reason: the backend xgrammar or guidance for disable_any_whitespace
      options: [{engine.args.structured-outputs-config.backend: xgrammar}]
    - name: encoder-cache-role
      versions: vllm>=0.11.1
      flag: ec-transfer-config
      when:
        args.ec-transfer-config: {known: true}
        args.ec-transfer-config.ec_connector: true
        args.ec-transfer-config.ec_role: false
      reason: an ec_role for its connector

- code: lora-updates
  met_in: later
  versions: vllm>=0.9.2
  source: vllm entrypoints/cli/serve.py
  explanation: >-
    Adapters can be loaded while serving only with one API server. From 0.15, each dp replica has one.
  when: {spec.env.VLLM_ALLOW_RUNTIME_LORA_UPDATING: {matches: ^(1|true)$}, api_servers: ">1"}
  message: VLLM_ALLOW_RUNTIME_LORA_UPDATING needs one API server, and the launch starts {api_servers}
  fix: Ask for one, or unset the variable.
  options: [{engine.args.api-server-count: 1}]
