#include "backends/accelerator.h"
#include "graph/functions.h"
#include "models/families.h"
#include "support/testing.h"

namespace sedum {
namespace {

constexpr std::string_view kWhisper = R"({"model_type": "whisper", "d_model": 32, "vocab_size": 70,
  "encoder_layers": 1, "encoder_ffn_dim": 32, "encoder_attention_heads": 2,
  "decoder_layers": 2, "decoder_ffn_dim": 32, "decoder_attention_heads": 2})";

// Its nodes are the embedding, its square, their sum and the head.
Graph small_graph() {
  Builder builder;
  builder.begin_graph("decoder", {});
  const Value x = embed(builder, {"table"}, 70, 32);
  logits(x * x + x, {"head"}, {70});
  return must(std::move(builder).finish()).graphs[0];
}

TEST(Graph, ListsEveryReadingOfAValue) {
  const Graph graph = small_graph();
  EXPECT_EQ(graph.nodes[0].readers, (NodeIds{1, 1, 2}));
  EXPECT_EQ(graph.only_reader<ops::Add>(1), 2U);
  EXPECT_FALSE(graph.only_reader<ops::Multiply>(0));
  EXPECT_TRUE(graph.is_read_only_by_matmuls(2));
  EXPECT_FALSE(graph.is_read_only_by_matmuls(3));
}

TEST(Graph, KeepsAValueUntilTheLastStageThatReadsIt) {
  const std::vector<NodeIds> reads = {{}, {0, 0}, {1, 0}, {2}};
  EXPECT_EQ(last_uses(small_graph(), reads),
            (std::vector<std::optional<std::size_t>>{2, 2, 3, std::nullopt}));
}

TEST(Graph, DeclaresWhatAnEncoderLeavesForItsDecoder) {
  const ModelSpec model = must(build_model_spec(kWhisper));
  const Graph& encoder = *model.encoder();
  EXPECT_EQ(encoder.input.kind, InputKind::kSequence);
  EXPECT_FALSE(encoder.result);
  EXPECT_EQ(encoder.written_kv_caches, (std::vector<std::size_t>{0, 1, 2}));
  EXPECT_FALSE(model.kv_caches[0].is_shared);
  EXPECT_TRUE(model.kv_caches[1].is_shared);

  const Graph& decoder = *model.decoder();
  EXPECT_EQ(decoder.written_kv_caches, (std::vector<std::size_t>{3, 4}));
  EXPECT_EQ(decoder.hidden_states.size(), 2U);
  EXPECT_EQ(decoder.result_width(), 70U);
}

TEST(Graph, HasNoTowerInFrontOfAnotherEncoder) {
  const std::string config = formatted(
      R"({{"model_type": "smolvlm", "processor": {{}}, "vision_config": {{"image_size": 64}},
      "text_config": {{"hidden_size": 32, {}}})",
      kWhisper.substr(1));
  EXPECT_TRUE(fails_with(build_model_spec(config), ErrorKind::kUnsupported, "needs a chat model"));
}

TEST(Graph, IsDeclinedWholeForOneOperationThatABackEndLacks) {
  const Graph graph = small_graph();
  EXPECT_TRUE(check_none_declined<OpList<ops::Rope>>({}, graph).ok());
  EXPECT_TRUE(fails_with(check_none_declined<OpList<ops::Rope, ops::Logits>>({}, graph),
                         ErrorKind::kUnsupported, "output head"));
}

}  // namespace
}  // namespace sedum
