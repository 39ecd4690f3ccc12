target_sources(sedum_core PRIVATE limits.cc model.cc session.cc)
