// What each weight of a model becomes in its file. The converter's policy is all here, and the rest
// of it only carries that out.
#pragma once

#include "format/schema.h"
#include "nn/model_spec.h"
#include "quant/cache_encoding.h"
#include "quant/encoding.h"

namespace sedum {

struct Storage {
  Encoding encoding;
  bool has_residual = false;  // Only for an output head at int4.
};

struct Recipe {
  std::string_view name;             // As `--quant` takes it.
  std::optional<Encoding> matrices;  // What ordinary matrices are rounded to, if they are.
  bool keeps_blocks = false;         // Of a GGUF file, which otherwise become f32.
  bool keeps_grids = false;          // Of quantisation-aware training.
  CachePrecision unmeasured_cache = CachePrecision::kInt16;

  bool rounds() const { return matrices.has_value(); }
  // Only if it rounds.
  Storage storage_of(const ModelSpec& model, WeightId id) const;
  // Whether the converter measures what each error would cost, which only a chat model can tell.
  bool measures_sensitivity(const ModelSpec& model) const;
};

// Those that a budget may choose among, for a weight of the decoder.
std::vector<Storage> possible_storages(const ModelSpec& model, WeightId id);

// Null if there is none.
const Recipe* recipe_named(std::string_view name);
const Recipe& default_recipe(const ModelSpec& model);

Section section_of(const ModelSpec& model, WeightId id);
bool is_output_head(const ModelSpec& model, WeightId id);

}  // namespace sedum
