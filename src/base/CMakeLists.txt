target_sources(sedum_core PRIVATE checksum.cc result.cc json.cc json_size.cc utf8.cc)
