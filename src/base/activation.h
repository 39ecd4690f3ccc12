// The elementwise functions that graphs name and kernels compute.
#pragma once

namespace sedum {

enum class Activation {
  kSilu,
  kGelu,  // In its tanh form.
  kSigmoid,
  kTanh,
  kExactGelu,
  kRelu,
};

}  // namespace sedum
