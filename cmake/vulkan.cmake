# What the GPU's back end is built with: Vulkan's header, and glslang for the shaders. They come from
# an installed copy, else from conda-forge. Without them the back end is left out.
function(sedum_find_vulkan)
  find_path(SEDUM_VULKAN_HEADERS vulkan/vulkan_core.h ${ARGN})
  find_program(SEDUM_GLSLANG NAMES glslang glslangValidator ${ARGN})
endfunction()

sedum_find_vulkan()
if(SEDUM_MICROMAMBA AND NOT (SEDUM_VULKAN_HEADERS AND SEDUM_GLSLANG))
  set(prefix "${SEDUM_DEPS_DIR}/shaders")
  if(NOT EXISTS "${prefix}/bin/glslang")
    message(STATUS "Fetching glslang and Vulkan's headers from conda-forge")
    execute_process(
      COMMAND "${SEDUM_MICROMAMBA}" create --yes --quiet --override-channels --channel conda-forge
              --prefix "${prefix}" glslang=16 libvulkan-headers=1.4)
  endif()
  sedum_find_vulkan(PATHS "${prefix}" PATH_SUFFIXES bin include NO_CMAKE_FIND_ROOT_PATH)
endif()

if(NOT (SEDUM_VULKAN_HEADERS AND SEDUM_GLSLANG))
  message(WARNING "The GPU's back end is left out, since glslang or Vulkan's headers are missing. "
                  "Debian calls them glslang-tools and libvulkan-dev.")
  set(SEDUM_VULKAN OFF)
endif()
