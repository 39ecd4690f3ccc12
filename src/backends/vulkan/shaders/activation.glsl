float sigmoid(float x) { return 1 / (1 + exp(min(-x, 80))); }

// Some drivers work tanh out from exponentials, which would overflow.
float safe_tanh(float x) { return tanh(clamp(x, -10, 10)); }

// The normal distribution's, by formula 7.1.26 of Abramowitz and Stegun: good to 1e-7.
float cumulative(float x) {
  const float z = abs(x) * 0.70710678;
  const float t = 1 / (1 + 0.3275911 * z);
  const float series =
      0.254829592 + t * (-0.284496736 + t * (1.421413741 + t * (-1.453152027 + t * 1.061405429)));
  const float tail = 0.5 * t * series * exp(-z * z);
  return x < 0 ? tail : 1 - tail;
}

float activated(uint activation, float x) {
  switch (int(activation)) {
    case kBySilu: return x * sigmoid(x);
    case kByGelu: return x * sigmoid(1.59576912 * (x + 0.044715 * x * x * x));
    case kBySigmoid: return sigmoid(x);
    case kByTanh: return safe_tanh(x);
    case kByExactGelu: return x * cumulative(x);
    case kByRelu: return max(x, 0);
  }
  return x;
}
