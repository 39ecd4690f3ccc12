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
  WeightId weight(const WeightSpec& spec);
  std::size_t cache(CacheSpec spec);
  std::size_t rope(const RopeTable& table);
  void require(bool condition, const std::string& problem);

  Result<Graph> finish() &&;

 private:
  Graph graph_;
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
};

struct Norm {
  float epsilon;
  std::size_t group = 0;  // Zero means the whole row.
};

struct Heads {
  std::size_t head_dim;
  float scale;
};

Value embed(Builder& builder, Scope weights, std::size_t vocabulary_size, std::size_t width);
Value rms_norm(Value x, Scope weights, Norm norm);
Value linear(Value x, Scope weights, Linear shape);
Value rope(Value x, const RopeTable& table);
// Appends the keys and values to a cache named by `place`, and attends to all of it so far.
Value causal_attention(Value queries, Value keys, Value values, Scope place, Heads heads);
Value silu(Value x);
Value operator+(Value left, Value right);
Value operator*(Value left, Value right);
void logits(Value x, Scope weights, std::size_t vocabulary_size);

}  // namespace sedum
