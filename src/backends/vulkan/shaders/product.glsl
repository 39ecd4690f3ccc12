// How every product ends. Bindings 0 to 2 are its weights, its input and the input's scales.
INPUT(3, float, 1, bias)
INPUT(4, float, 1, addend)
OUTPUT(5, float, 1, result)

void finish(uint row, uint column, float product) {
  precise float value = product;
  if (has_bias()) value += bias(column);
  if (has_addend()) value += addend(row * call.result_stride + column);
  set_result(row * call.result_stride + column, value);
}
