CREATE TABLE IF NOT EXISTS llama_bench (
  build_commit TEXT,
  build_number INTEGER,
  cpu_info TEXT,
  gpu_info TEXT,
  backends TEXT,
  model_filename TEXT,
  model_type TEXT,
  model_size INTEGER,
  model_n_params INTEGER,
  n_batch INTEGER,
  n_ubatch INTEGER,
  n_threads INTEGER,
  cpu_mask TEXT,
  cpu_strict INTEGER,
  poll INTEGER,
  type_k TEXT,
  type_v TEXT,
  n_gpu_layers INTEGER,
  n_cpu_moe INTEGER,
  split_mode TEXT,
  main_gpu INTEGER,
  no_kv_offload INTEGER,
  flash_attn INTEGER,
  devices TEXT,
  tensor_split TEXT,
  tensor_buft_overrides TEXT,
  use_mmap INTEGER,
  use_direct_io INTEGER,
  embeddings INTEGER,
  no_op_offload INTEGER,
  no_host INTEGER,
  fit_target INTEGER,
  fit_min_ctx INTEGER,
  n_prompt INTEGER,
  n_gen INTEGER,
  n_depth INTEGER,
  test_time TEXT,
  avg_ns INTEGER,
  stddev_ns INTEGER,
  avg_ts REAL,
  stddev_ts REAL
);

INSERT INTO llama_bench (build_commit, build_number, cpu_info, gpu_info, backends, model_filename, model_type, model_size, model_n_params, n_batch, n_ubatch, n_threads, cpu_mask, cpu_strict, poll, type_k, type_v, n_gpu_layers, n_cpu_moe, split_mode, main_gpu, no_kv_offload, flash_attn, devices, tensor_split, tensor_buft_overrides, use_mmap, use_direct_io, embeddings, no_op_offload, no_host, fit_target, fit_min_ctx, n_prompt, n_gen, n_depth, test_time, avg_ns, stddev_ns, avg_ts, stddev_ts) VALUES ('3c585b3', '1', 'MKL, AMD EPYC', '', 'BLAS', 'tiny.gguf', 'llama ?B Q8_0', '4465664', '4196608', '2048', '512', '1', '0x0', '0', '50', 'f16', 'f16', '99', '0', 'layer', '0', '0', '0', 'auto', '0.00', 'none', '1', '0', '0', '0', '0', '0', '0', '16', '0', '0', '2026-12-25T16:20:56Z', '65506100', '6133746', '245.617819', '21.882040');
INSERT INTO llama_bench (build_commit, build_number, cpu_info, gpu_info, backends, model_filename, model_type, model_size, model_n_params, n_batch, n_ubatch, n_threads, cpu_mask, cpu_strict, poll, type_k, type_v, n_gpu_layers, n_cpu_moe, split_mode, main_gpu, no_kv_offload, flash_attn, devices, tensor_split, tensor_buft_overrides, use_mmap, use_direct_io, embeddings, no_op_offload, no_host, fit_target, fit_min_ctx, n_prompt, n_gen, n_depth, test_time, avg_ns, stddev_ns, avg_ts, stddev_ts) VALUES ('3c585b3', '1', 'MKL, AMD EPYC', '', 'BLAS', 'tiny.gguf', 'llama ?B Q8_0', '4465664', '4196608', '2048', '512', '1', '0x0', '0', '50', 'f16', 'f16', '99', '0', 'layer', '0', '0', '0', 'auto', '0.00', 'none', '1', '0', '0', '0', '0', '0', '0', '0', '8', '0', '2026-12-25T16:20:56Z', '46226690', '1850619', '173.241120', '6.779088');
INSERT INTO llama_bench (build_commit, build_number, cpu_info, gpu_info, backends, model_filename, model_type, model_size, model_n_params, n_batch, n_ubatch, n_threads, cpu_mask, cpu_strict, poll, type_k, type_v, n_gpu_layers, n_cpu_moe, split_mode, main_gpu, no_kv_offload, flash_attn, devices, tensor_split, tensor_buft_overrides, use_mmap, use_direct_io, embeddings, no_op_offload, no_host, fit_target, fit_min_ctx, n_prompt, n_gen, n_depth, test_time, avg_ns, stddev_ns, avg_ts, stddev_ts) VALUES ('3c585b3', '1', 'MKL, AMD EPYC', '', 'BLAS', 'tiny.gguf', 'llama ?B Q8_0', '4465664', '4196608', '2048', '512', '1', '0x0', '0', '50', 'f16', 'f16', '99', '0', 'layer', '0', '0', '0', 'auto', '0.00', 'none', '1', '0', '0', '0', '0', '0', '0', '16', '8', '0', '2026-12-25T16:20:56Z', '105924941', '39537923', '245.325973', '75.354679');
INSERT INTO llama_bench (build_commit, build_number, cpu_info, gpu_info, backends, model_filename, model_type, model_size, model_n_params, n_batch, n_ubatch, n_threads, cpu_mask, cpu_strict, poll, type_k, type_v, n_gpu_layers, n_cpu_moe, split_mode, main_gpu, no_kv_offload, flash_attn, devices, tensor_split, tensor_buft_overrides, use_mmap, use_direct_io, embeddings, no_op_offload, no_host, fit_target, fit_min_ctx, n_prompt, n_gen, n_depth, test_time, avg_ns, stddev_ns, avg_ts, stddev_ts) VALUES ('3c585b3', '1', 'MKL, AMD EPYC', '', 'BLAS', 'tiny.gguf', 'llama ?B Q8_0', '4465664', '4196608', '2048', '512', '1', '0x0', '0', '50', 'f16', 'f16', '99', '0', 'layer', '0', '0', '0', 'auto', '0.00', 'none', '1', '0', '0', '0', '0', '0', '0', '16', '0', '32', '2026-12-25T16:20:57Z', '39906541', '22687028', '511.476635', '308.764292');
INSERT INTO llama_bench (build_commit, build_number, cpu_info, gpu_info, backends, model_filename, model_type, model_size, model_n_params, n_batch, n_ubatch, n_threads, cpu_mask, cpu_strict, poll, type_k, type_v, n_gpu_layers, n_cpu_moe, split_mode, main_gpu, no_kv_offload, flash_attn, devices, tensor_split, tensor_buft_overrides, use_mmap, use_direct_io, embeddings, no_op_offload, no_host, fit_target, fit_min_ctx, n_prompt, n_gen, n_depth, test_time, avg_ns, stddev_ns, avg_ts, stddev_ts) VALUES ('3c585b3', '1', 'MKL, AMD EPYC', '', 'BLAS', 'tiny.gguf', 'llama ?B Q8_0', '4465664', '4196608', '2048', '512', '1', '0x0', '0', '50', 'f16', 'f16', '99', '0', 'layer', '0', '0', '0', 'auto', '0.00', 'none', '1', '0', '0', '0', '0', '0', '0', '0', '8', '32', '2026-12-25T16:20:57Z', '51397536', '3112000', '156.030655', '9.448944');
INSERT INTO llama_bench (build_commit, build_number, cpu_info, gpu_info, backends, model_filename, model_type, model_size, model_n_params, n_batch, n_ubatch, n_threads, cpu_mask, cpu_strict, poll, type_k, type_v, n_gpu_layers, n_cpu_moe, split_mode, main_gpu, no_kv_offload, flash_attn, devices, tensor_split, tensor_buft_overrides, use_mmap, use_direct_io, embeddings, no_op_offload, no_host, fit_target, fit_min_ctx, n_prompt, n_gen, n_depth, test_time, avg_ns, stddev_ns, avg_ts, stddev_ts) VALUES ('3c585b3', '1', 'MKL, AMD EPYC', '', 'BLAS', 'tiny.gguf', 'llama ?B Q8_0', '4465664', '4196608', '2048', '512', '1', '0x0', '0', '50', 'f16', 'f16', '99', '0', 'layer', '0', '0', '0', 'auto', '0.00', 'none', '1', '0', '0', '0', '0', '0', '0', '16', '8', '32', '2026-12-25T16:20:57Z', '60854266', '7543179', '398.266513', '47.032368');
