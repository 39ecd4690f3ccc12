target_sources(sedum_core PRIVATE checksum.cc fmt.cc json.cc utf8.cc)
