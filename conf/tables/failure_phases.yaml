# How `launch diagnose` tells what an engine was doing when it failed.
#
# functions  a pattern for names in the traceback. The first phase that has one decides
# progress   a pattern for what the log says on entering the phase. Where the traceback does not tell,
#            the last such line before it decides

capturing:
  functions: capture_model|_capture_cudagraphs|profile_cudagraph_memory|compile_or_warm_up_model|capture_begin|capture_end
  progress: Capturing (CUDA|ACL|cuda) ?graph|when warming up|KV cache size:|Maximum concurrency for
profiling:
  functions: determine_available_memory|determine_num_available_blocks|profile_run|initialize_kv_cache\w*|initialize_cache|_allocate_kv_cache\w*
  progress: Model loading took|Loading model weights took
loading:
  functions: load_model|load_weights|create_weights|process_weights_after_loading|initialize_model|from_pretrained|_apply
  progress: Starting to load model|Loading model from scratch|Loading (safetensors |pt )?checkpoint shards|Loading pipeline components|Failed to load model|"loading weights"
serving:
  functions: execute_model|sample_tokens|_process_engine_step|step_with_batch_queue
  progress: Application startup complete|HTTP/1\.1" 200|Avg prompt throughput|"(generating|warming up|opening the port)"
