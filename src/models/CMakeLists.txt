target_sources(sedum_core PRIVATE families.cc llama.cc qwen3.cc)
