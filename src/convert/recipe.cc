#include "convert/recipe.h"

namespace sedum {
namespace {

constexpr std::array kRecipes = {
    Recipe{.name = "int4", .matrices = Encoding::kInt4Tiles, .keeps_grids = true},
    Recipe{.name = "int8", .matrices = Encoding::kInt8Tiles},
    Recipe{.name = "f32", .unmeasured_cache = CachePrecision::kF32},
    Recipe{.name = "original", .keeps_blocks = true},
};

// Whether rounding the weight of this layer to four bits would do much harm and save little.
bool is_sensitive(const Graph& graph, NodeId id) {
  const Node& layer = graph.nodes[id];
  // A recurrence's gates are tiny, and their errors would build up from token to token. A router
  // is tiny too, and its errors would send a token to the wrong expert.
  const auto is_steered = [&](NodeId reader) {
    return OpList<ops::DeltaRule, ops::Experts>::has(graph.nodes[reader].op);
  };
  if (graph.is_decoder()) return std::ranges::any_of(layer.readers, is_steered);

  // The layers that an encoder is entered and left by have no residual path around them.
  const Node& input = graph.nodes[layer.matmul()->input];
  const bool follows_pooling =
      std::ranges::count(std::span(graph.nodes).first(id), OpKind::kPooling, &Node::kind) > 0;
  const bool ends_tower =
      graph.input.kind == InputKind::kGrid &&
      std::ranges::none_of(std::span(graph.nodes).subspan(id), &Node::is<ops::Add>);
  return ends_tower || input.is<ops::FloatInput>() || input.reads_other_rows() || follows_pooling ||
         layer.is<ops::Logits>();
}

}  // namespace

Encoding Recipe::encoding_of(const ModelSpec& model, WeightId id) const {
  // A table that is only gathered from costs no time, so it keeps 8 bits.
  if (!model.weights[id].multiplied) return Encoding::kInt8Rows;
  const Graph& graph = model.graphs[model.weights[id].graph];
  for (NodeId node = 0; node < graph.nodes.size(); ++node) {
    const ops::Linear* layer = graph.nodes[node].matmul();
    if (layer != nullptr && layer->weight == id && is_sensitive(graph, node))
      return Encoding::kInt8Tiles;
  }
  return *matrices;
}

const Recipe* recipe_named(std::string_view name) {
  const auto found = std::ranges::find(kRecipes, name, &Recipe::name);
  return found == kRecipes.end() ? nullptr : &*found;
}

// Four bits would change an embedding model's vectors, and Whisper's words, too much.
const Recipe& default_recipe(const ModelSpec& model) {
  return *recipe_named(model.embedding || model.family == "whisper" ? "int8" : "int4");
}

// A tower is needed only now and then, so it lies with what is never kept in memory.
Section section_of(const ModelSpec& model, WeightId id) {
  const WeightSpec& weight = model.weights[id];
  if (weight.is_vector()) return Section::kSmall;
  if (weight.origin.experts > 0) return Section::kExperts;
  const bool in_tower = model.vision && weight.graph != model.decoder()->index;
  return weight.multiplied && !in_tower ? Section::kStreamed : Section::kGathered;
}

bool is_output_head(const ModelSpec& model, WeightId id) {
  const auto* head = model.graphs.back().nodes.back().as<ops::Logits>();
  return head != nullptr && head->linear.weight == id;
}

}  // namespace sedum
