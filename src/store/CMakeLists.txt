target_sources(sedum_core PRIVATE catalogue.cc digest.cc download.cc entry.cc gguf_choice.cc hub.cc
                                  hub_cache.cc settings.cc source.cc store.cc transfer.cc
                                  url_download.cc verified_files.cc)

set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS catalogue.json)
file(READ catalogue.json catalogue)
file(CONFIGURE OUTPUT catalogue.inc CONTENT "R\"json(${catalogue})json\"")
target_include_directories(sedum_core PRIVATE "${CMAKE_CURRENT_BINARY_DIR}")
