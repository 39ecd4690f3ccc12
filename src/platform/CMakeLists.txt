target_sources(sedum_core PRIVATE cores.cc cpu.cc expert_cache.cc file.cc mapping.cc memory_budget.cc
               reservation.cc thread.cc thread_pool.cc)
if(NOT EMSCRIPTEN)
  target_sources(sedum_core PRIVATE mapped_pager.cc mapped_view.cc shared_library.cc)
endif()

if(WIN32)
  file(GLOB windows_sources CONFIGURE_DEPENDS windows/*.cc)
  target_sources(sedum_core PRIVATE ${windows_sources} libheif.cc)
  target_link_libraries(sedum_core PRIVATE advapi32)
  return()
endif()

target_sources(sedum_core PRIVATE posix/file.cc posix/folder.cc posix/process.cc posix/thread.cc)
if(EMSCRIPTEN)
  # The rest of web/ is linked by cmake/web.cmake, since it replaces parts of the C library.
  target_sources(sedum_core PRIVATE web/cores.cc web/heif.cc web/mapping.cc web/memory_use.cc
                                    web/pager.cc)
  return()
endif()

target_sources(sedum_core PRIVATE posix/mapping.cc posix/shared_library.cc)
if(APPLE)
  target_sources(sedum_core PRIVATE apple/cores.cc apple/heif.cc apple/memory_use.cc)
elseif(ANDROID)
  target_sources(sedum_core PRIVATE linux/cores.cc android/heif.cc linux/memory_use.cc)
else()
  target_sources(sedum_core PRIVATE linux/cores.cc libheif.cc linux/memory_use.cc)
endif()
