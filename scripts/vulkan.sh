# shellcheck shell=bash disable=SC2154
# The GPU back end's step, for scripts/test, which sets $root, $deps and $python.

# Debian 12's Mesa is too old for cooperative matrices, so conda-forge's comes first.
use_lavapipe() {
  local prefix=/usr
  SEDUM_TEST_LOADER=libvulkan.so.1
  if have micromamba; then
    prefix=$deps/lavapipe
    [[ -e $prefix/lib/libvulkan_lvp.so ]] ||
      conda_install "$prefix" mesa-lavapipe=26.2 vulkan-validation-layers=1.4 libvulkan-loader=1.4
    SEDUM_TEST_LOADER=$prefix/lib/libvulkan.so.1
    # The layers need a newer C++ library than the system's, which a program would load first.
    export LD_PRELOAD=$prefix/lib/libstdc++.so.6
    if [[ -z ${VK_DRIVER_FILES:-} && -e build/src/backends/vulkan/matrix_tiles.inc ]]; then
      export SEDUM_TEST_MATRICES=1
    fi
  elif [[ ! -e $prefix/share/vulkan/explicit_layer.d/VkLayer_khronos_validation.json ]]; then
    apt_install mesa-vulkan-drivers vulkan-validationlayers
  fi
  local drivers=("$prefix"/share/vulkan/icd.d/lvp_icd*.json)
  # With a real GPU's manifest already there, the same tests run on that.
  export SEDUM_TEST_LOADER VK_DRIVER_FILES=${VK_DRIVER_FILES:-${drivers[0]}}
  export VK_LAYER_PATH=$prefix/share/vulkan/explicit_layer.d
}

# test_vulkan PYTEST_ARGUMENTS
test_vulkan() {
  use_lavapipe
  export SEDUM_TEST_BACKEND=vulkan SEDUM_TEST_SHIM=1
  export SEDUM_VULKAN_LIBRARY=$root/build/tests/libvulkan_shim.so
  export VK_KHRONOS_VALIDATION_VALIDATE_SYNC=true
  export VK_KHRONOS_VALIDATION_SYNCVAL_SHADER_ACCESSES_HEURISTIC=true
  "$python/pytest" --quiet "$@"
}

step_vulkan() {
  test_vulkan tests/accelerators
  # Lavapipe's subgroups are as wide as its vectors: 8 so far, and now 4 and 16.
  SEDUM_TEST_DEVICE=dots LP_NATIVE_VECTOR_WIDTH=128 test_vulkan tests/accelerators/test_agreement.py
  SEDUM_TEST_DEVICE=least LP_NATIVE_VECTOR_WIDTH=512 test_vulkan tests/accelerators/test_agreement.py
}
