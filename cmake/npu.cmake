# ONNX Runtime's C headers, for the NPU back end. They come from an installed copy, else from
# conda-forge, else from the upstream tag. Without them the back end is left out.
set(onnxruntime_version 1.24.2)
set(SEDUM_ONNXRUNTIME_HEADERS_URL
    "https://raw.githubusercontent.com/microsoft/onnxruntime/v${onnxruntime_version}/include/onnxruntime/core/session"
    CACHE STRING "Where ONNX Runtime's C headers are fetched from, without micromamba")
set(onnxruntime_prefix "${SEDUM_DEPS_DIR}/onnxruntime")
set(onnxruntime_headers "${onnxruntime_prefix}/include/onnxruntime/core/session")

function(sedum_fetch_onnxruntime_header name sha256)
  set(part "${onnxruntime_headers}/${name}.part")
  file(DOWNLOAD "${SEDUM_ONNXRUNTIME_HEADERS_URL}/${name}" "${part}" TIMEOUT 60 STATUS ignored)
  if(EXISTS "${part}")
    file(SHA256 "${part}" actual)
    if(actual STREQUAL sha256)
      file(RENAME "${part}" "${onnxruntime_headers}/${name}")
    endif()
    file(REMOVE "${part}")
  endif()
endfunction()

find_path(SEDUM_ONNXRUNTIME_INSTALLED onnxruntime_ep_c_api.h
          PATH_SUFFIXES onnxruntime onnxruntime/core/session)
set(accepted "")
if(SEDUM_ONNXRUNTIME_INSTALLED)
  file(STRINGS "${SEDUM_ONNXRUNTIME_INSTALLED}/onnxruntime_c_api.h" accepted
       REGEX "Session_GetEpGraphAssignmentInfo")
endif()

if(accepted)
  set(onnxruntime_headers "${SEDUM_ONNXRUNTIME_INSTALLED}")
elseif(NOT EXISTS "${onnxruntime_headers}/onnxruntime_c_api.h"
       OR NOT EXISTS "${onnxruntime_headers}/onnxruntime_ep_c_api.h")
  message(STATUS "Fetching the headers of ONNX Runtime ${onnxruntime_version}")
  if(SEDUM_MICROMAMBA)
    # The headers are the same for every platform, and not every platform has this build.
    execute_process(
      COMMAND "${SEDUM_MICROMAMBA}" create --yes --quiet --no-deps --override-channels
              --channel conda-forge --platform linux-64 --prefix "${onnxruntime_prefix}"
              "onnxruntime-cpp=${onnxruntime_version}=*cpu")
  else()
    sedum_fetch_onnxruntime_header(onnxruntime_c_api.h
      9ed0d7054a4e74249467365b25b415d36f51a44a6349e2a994a1812e4723d1e2)
    sedum_fetch_onnxruntime_header(onnxruntime_ep_c_api.h
      e94ac3490697bdb107844fa9d403952ee7136134132a057eae5c1207b57ce352)
  endif()
endif()

if(EXISTS "${onnxruntime_headers}/onnxruntime_c_api.h"
   AND EXISTS "${onnxruntime_headers}/onnxruntime_ep_c_api.h")
  add_library(sedum_onnxruntime INTERFACE)
  target_include_directories(sedum_onnxruntime SYSTEM INTERFACE "${onnxruntime_headers}")
else()
  message(STATUS "Leaving out the NPU back end, since the C headers of ONNX Runtime 1.24 or later "
                 "could not be had; set SEDUM_ONNXRUNTIME_INSTALLED to their folder")
  set(SEDUM_NPU OFF)
endif()
