// The calls that family code is written in. They never fail: the builder keeps the first thing that
// was wrong and reports it at the end, so a family holds no error handling.
#pragma once

#include <map>
#include <string>
#include <string_view>

#include "graph/graph.h"

namespace sedum {

class Builder {
 public:
  NodeId add(Node node);
  // A name that is used twice is one weight.
  WeightId weight(WeightSpec spec);
  std::size_t cache(CacheSpec spec);
  std::size_t rope(const RopeTable& table);
  std::size_t recurrence(std::size_t floats);
  void ignore(std::string tensor) { graph_.ignored.push_back(std::move(tensor)); }
  void set_extent(std::size_t layers, std::size_t context_length);
  void end_layer(NodeId residual) { graph_.layer_ends.push_back(residual); }
  void start_encoder(const AudioConfig& audio) { graph_.hearing = hearing; }
  void start_encoder(const VisionConfig& vision) { graph_.sight = sight; }
  void start_encoder(Embedding embedding) { graph_.embedding = std::move(embedding); }
  void end_encoder() { graph_.encoder_nodes = graph_.nodes.size(); }
  const ModelSpec& spec() const { return graph_; }
  const Node& node(NodeId id) const { return graph_.nodes[id]; }
  void require(bool condition, const std::string& problem);

  Result<ModelSpec> finish() &&;

 private:
  ModelSpec graph_;
  std::map<std::string, WeightId> weight_ids_;
  std::optional<Error> error_;
};

struct Value {
  Builder* builder;
  NodeId node;
  std::size_t columns;
};

// A place among a checkpoint's names: Scope{"model"} / "layers" / 3 is "model.layers.3".
struct Scope {
  std::string path;

  Scope operator/(std::string_view name) const { return {formatted("{}.{}", path, name)}; }
  Scope operator/(std::size_t index) const { return {formatted("{}.{}", path, index)}; }
};

struct Linear {
  std::size_t outputs;
  bool bias = false;
  RowPart part;
};

struct Norm {
  float epsilon;
  std::size_t group = 0;  // Zero means the whole row.
  bool plus_one = false;  // The checkpoint stores each factor less one.

  Norm over(std::size_t columns) const { return {epsilon, columns, plus_one}; }
};

struct Heads {
  std::size_t head_dim;
  float scale;
  std::size_t window = 0;
};

// A cache that one layer fills, and that later layers may attend to as well.
struct Attended {
  Value output;
  std::size_t cache;
};

struct Convolution {
  std::size_t taps;
  bool bias = false;
  std::optional<Activation> activation;
};

struct DeltaInputs {
  Value packed;  // Queries, keys and values.
  Value decays;
  Value strengths;
};

Value embed(Builder& builder, Scope weights, std::size_t vocabulary_size, std::size_t width);
Value rms_norm(Value x, Scope weights, Norm norm);
Value weightless_rms_norm(Value x, Norm norm);
Value layer_norm(Value x, Scope weights, float epsilon = 1e-5F);
Value embed_positions(Builder& builder, Scope weights, std::size_t positions, std::size_t width,
                      std::size_t first = 0);
Value linear(Value x, Scope weights, Linear shape);
Value rope(Value x, std::size_t head_dim, const RopeTable& table);
// Appends the keys and values to a cache named by `place`, and attends to it.
Attended causal_attention(Value queries, Value keys, Value values, Scope place, Heads heads);
// `source` is an earlier layer with the same heads.
Value shared_attention(Value queries, const Attended& source, Heads heads);
Value convolve(Value x, Scope weights, Convolution shape);
// after x convolve(before x x)
Value gated_convolve(Value x, Value before, Value after, Scope weights, Convolution shape);
Value delta_rule(DeltaInputs inputs, Scope weights, DeltaHeads heads);
Value activate(Value x, Activation activation);
Value columns_of(Value x, std::size_t first, std::size_t count);
Value scaled_by(Value x, Scope number);
Value operator+(Value left, Value right);
Value operator*(Value left, Value right);
Value operator*(Value x, float scale);
// A cap of zero means none.
void logits(Value x, Scope weights, std::size_t vocabulary_size, float soft_cap = 0);
void biased_logits(Value x, Scope weights, std::size_t vocabulary_size);

}  // namespace sedum
