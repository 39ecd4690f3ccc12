#include "nn/transducer.h"

#include "graph/encoder_functions.h"

namespace sedum {
namespace {

constexpr std::size_t kLongestDuration = 64;

struct LstmMemory {
  Value hidden;
  Value cell;
};

// PyTorch names an LSTM's tensors as `weight_ih_l0`, and stacks the four gates in each.
Value lstm_gates(Value x, const std::string& suffix) {
  Builder& builder = *x.builder;
  const std::size_t outputs = 4 * x.columns;
  const WeightId weight = builder.weight({.name = "decoder.lstm.weight_" + suffix,
                                          .rows = outputs,
                                          .columns = x.columns,
                                          .multiplied = true});
  const WeightId bias = builder.vector({"decoder.lstm.bias_" + suffix}, outputs);
  return builder.add(ops::Linear{x.node, weight, bias}, outputs);
}

LstmMemory lstm_layer(Value x, LstmMemory memory, std::size_t layer) {
  const Value from_input = lstm_gates(x, formatted("ih_l{}", layer));
  const Value gates = from_input + lstm_gates(memory.hidden, formatted("hh_l{}", layer));
  const auto gate = [&](std::size_t index, Activation activation) {
    return activate(columns_of(gates, index * x.columns, x.columns), activation);
  };
  const Value input = gate(0, Activation::kSigmoid);
  const Value kept = gate(1, Activation::kSigmoid) * memory.cell;
  const Value cell = kept + input * gate(2, Activation::kTanh);
  const Value shown = gate(3, Activation::kSigmoid);
  return {shown * activate(cell, Activation::kTanh), cell};
}

}  // namespace

TransducerConfig read_transducer(const Config& config) {
  TransducerConfig transducer{
      .blank = config.size("blank_token_id", {.most = config.size("vocab_size") - 1, .least = 0}),
      .most_tokens_at_row = config.size("max_symbols_per_step", {.fallback = 10, .most = 64})};
  for (const float duration : config.numbers("durations")) {
    if (duration < 0 || duration > kLongestDuration) {
      config.refuse(formatted("`durations` outside 0 to {}", kLongestDuration));
      break;
    }
    transducer.durations.push_back(static_cast<std::size_t>(duration));
  }
  return transducer;
}

void add_transducer(ModelBuilder& builder, const Config& config, Value encoded) {
  if (config.text("hidden_act", "relu") != "relu") config.refuse("the joint's `hidden_act`");
  const std::size_t width = config.size("decoder_hidden_size", {.fallback = 640, .most = 2048});
  const std::size_t layers = config.size("num_decoder_layers", {.fallback = 2, .most = 4});
  const std::size_t vocabulary = config.size("vocab_size");
  output(linear(encoded, {"encoder_projector"}, {width, true}));

  builder.begin_graph(
      "prediction network",
      {.kind = InputKind::kRows, .columns = 2 * layers * width, .max_rows = kMaxHypotheses});
  const Value memory = float_input(builder);
  Value x = embed(builder, {"decoder.embedding"}, vocabulary, width);
  std::vector<Value> results;
  for (std::size_t layer = 0; layer < layers; ++layer) {
    const LstmMemory next = lstm_layer(x,
                                       {columns_of(memory, 2 * layer * width, width),
                                        columns_of(memory, (2 * layer + 1) * width, width)},
                                       layer);
    results.insert(results.end(), {next.hidden, next.cell});
    x = next.hidden;
  }
  results.push_back(linear(x, {"decoder.decoder_projector"}, {width, true}));
  output(concatenate(results));

  builder.begin_graph("joint network",
                      {.kind = InputKind::kRows, .columns = width, .max_rows = kMaxHypotheses});
  logits(activate(float_input(builder), Activation::kRelu), {"joint.head"},
         {.outputs = vocabulary + builder.task.audio->transducer.durations.size(), .bias = true});
}

}  // namespace sedum
