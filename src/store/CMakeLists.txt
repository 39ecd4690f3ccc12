target_sources(sedum_core PRIVATE digest.cc download.cc entry.cc http.cc hub.cc settings.cc
                                  source.cc store.cc transfer.cc url.cc)
