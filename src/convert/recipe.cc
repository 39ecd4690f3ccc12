#include "convert/recipe.h"

namespace sedum {
namespace {

constexpr std::array kRecipes = {
    Recipe{.name = "int3", .matrices = Encoding::kInt3Tiles},
    Recipe{.name = "int4", .matrices = Encoding::kInt4Tiles, .keeps_grids = true},
    Recipe{.name = "int5", .matrices = Encoding::kInt5Tiles, .keeps_grids = true},
    Recipe{.name = "int6", .matrices = Encoding::kInt6Tiles, .keeps_grids = true},
    Recipe{.name = "int8", .matrices = Encoding::kInt8Tiles},
    Recipe{.name = "f32", .unmeasured_cache = CachePrecision::kF32},
    Recipe{.name = "original", .keeps_blocks = true},
};

// Whether rounding the weight of this layer to few bits would do much harm and save little.
bool is_sensitive(const Graph& graph, NodeId id) {
  const Node& layer = graph.nodes[id];
  // A recurrence's gates are tiny, and their errors would build up from token to token. A router
  // is tiny too, and its errors would send a token to the wrong expert.
  const auto is_steered = [&](NodeId reader) {
    return OpList<ops::DeltaRule, ops::Experts>::has(graph.nodes[reader].op);
  };
  if (graph.is_decoder()) return std::ranges::any_of(layer.readers, is_steered);
  if (graph.input.kind == InputKind::kRows) return true;

  // The layers that an encoder is entered and left by have no residual path around them.
  const Node& input = graph.nodes[layer.matmul()->input];
  const bool follows_pooling =
      std::ranges::count(std::span(graph.nodes).first(id), OpKind::kPooling, &Node::kind) > 0;
  const bool ends_tower =
      graph.input.kind == InputKind::kGrid &&
      std::ranges::none_of(std::span(graph.nodes).subspan(id), &Node::is<ops::Add>);
  return ends_tower || input.is<ops::FloatInput>() || input.reads_other_rows() || follows_pooling ||
         layer.is<ops::Logits>() || graph.only_reader<ops::Output>(id);
}

bool keeps_eight_bits(const ModelSpec& model, WeightId id) {
  // A draft head is small, and is rounded without having been measured.
  if (model.weights[id].only_drafts) return !is_output_head(model, id);
  const Graph& graph = model.graphs[model.weights[id].graph];
  for (NodeId node = 0; node < graph.nodes.size(); ++node) {
    const ops::Linear* layer = graph.nodes[node].matmul();
    if (layer != nullptr && layer->weight == id && is_sensitive(graph, node)) return true;
  }
  return false;
}

constexpr Storage kTwoPlanes{Encoding::kInt4Tiles, /*has_residual=*/true};

}  // namespace

Storage Recipe::storage_of(const ModelSpec& model, WeightId id) const {
  // A table that is only gathered from costs no time, so it keeps 8 bits.
  if (!model.weights[id].multiplied) return {Encoding::kInt8Rows};
  if (keeps_eight_bits(model, id)) return {Encoding::kInt8Tiles};
  // Two planes are quicker to read than 5 bits, and nearly as good as 6.
  if (is_output_head(model, id) && info_of(*matrices).integers->bits < 6) return kTwoPlanes;
  return {*matrices};
}

bool Recipe::measures_sensitivity(const ModelSpec& model) const {
  return rounds() && matrices != Encoding::kInt8Tiles && model.task() == "chat";
}

std::vector<Storage> possible_storages(const ModelSpec& model, WeightId id) {
  if (!model.weights[id].multiplied) return {{Encoding::kInt4Rows}, {Encoding::kInt8Rows}};
  if (keeps_eight_bits(model, id)) return {{Encoding::kInt8Tiles}};
  std::vector<Storage> storages;
  for (const IntegerFormat& format : kIntegerFormats) storages.push_back({tiles_encoding(format)});
  if (is_output_head(model, id)) storages.push_back(kTwoPlanes);
  return storages;
}

const Recipe* recipe_named(std::string_view name) {
  const auto found = std::ranges::find(kRecipes, name, &Recipe::name);
  return found == kRecipes.end() ? nullptr : &*found;
}

const Recipe& default_recipe(const ModelSpec& model) {
  // Four bits would change an embedding model's vectors, and Whisper's words, too much.
  if (model.embedding || model.family == "whisper") return *recipe_named("int8");
  // This is the one size at which they have been measured to cost right answers.
  constexpr std::uint64_t kLeastForFiveBits = 1'500'000'000;
  constexpr std::uint64_t kMostForFiveBits = 2'000'000'000;
  const bool needs_five_bits = model.task() == "chat" && !model.vision &&
                               model.parameters() >= kLeastForFiveBits &&
                               model.parameters() <= kMostForFiveBits;
  return *recipe_named(needs_five_bits ? "int5" : "int4");
}

// A tower is needed only now and then, so it lies with what is never kept in memory.
Section section_of(const ModelSpec& model, WeightId id) {
  const WeightSpec& weight = model.weights[id];
  if (weight.is_vector()) return Section::kSmall;
  if (weight.origin.experts > 0) return Section::kExperts;
  const bool in_tower = model.vision && weight.graph < model.decoder()->index;
  return weight.multiplied && !in_tower ? Section::kStreamed : Section::kGathered;
}

bool is_output_head(const ModelSpec& model, WeightId id) {
  const auto* head = model.graphs.back().nodes.back().as<ops::Logits>();
  return head != nullptr && head->linear.weight == id;
}

}  // namespace sedum
