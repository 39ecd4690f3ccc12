target_sources(sedum_core PRIVATE text.cc)
target_link_libraries(sedum_core PUBLIC sedum_foreign)
