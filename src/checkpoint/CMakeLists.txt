target_sources(sedum_core PRIVATE
  adapter.cc
  calibration_text.cc
  description.cc
  gguf_checkpoint.cc
  gguf_config.cc
  gguf_file.cc
  gguf_tokenizer.cc
  gguf_towers.cc
  safetensors.cc
  side_files.cc
  source_weights.cc
  unsupported.cc)
