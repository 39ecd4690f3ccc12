#include "convert/recipe.h"

#include "nn/model_spec.h"
#include "support/testing.h"

namespace sedum {
namespace {

// With 24 layers, this is SmolLM2-1.7B.
std::string_view default_with_layers(int layers) {
  const std::string config = formatted(
      R"({{"model_type": "llama", "vocab_size": 49152, "hidden_size": 2048,
          "intermediate_size": 8192, "num_hidden_layers": {}, "num_attention_heads": 32,
          "tie_word_embeddings": true}})",
      layers);
  return default_recipe(must(build_model_spec(config))).name;
}

TEST(Recipe, TheDefaultOfAChatModelGoesByItsSize) {
  EXPECT_EQ(default_with_layers(16), "int4");
  EXPECT_EQ(default_with_layers(24), "int5");
  EXPECT_EQ(default_with_layers(32), "int4");
}

}  // namespace
}  // namespace sedum
