// BERT, and the embedding models that differ from it in little but names: RoBERTa, XLM-R, MPNet
// and DistilBERT. Each block is normalised after its residual is added.
#include "graph/encoder_functions.h"
#include "models/families.h"
#include "nn/encoder.h"
#include "nn/pooling.h"

namespace sedum {
namespace {

struct Layout {
  const char* layers = "encoder.layer";
  std::array<const char*, 5> attention;  // Queries, keys, values, output and norm.
  std::array<const char*, 3> mlp = {"intermediate.dense", "output.dense", "output.LayerNorm"};
  std::size_t first_position = 0;
  std::size_t token_types = 0;
  PositionBias position_bias;
};

Value layer(Value x, const Scope& w, const EncoderShape& shape, const Layout& layout) {
  const auto [queries, keys, values, output, first_norm] = layout.attention;
  const Value q = linear(x, w / queries, shape.square());
  const Value k = linear(x, w / keys, shape.square());
  const Value v = linear(x, w / values, shape.square());
  const Value mixed = bidirectional_attention(q, k, v, w, shape.heads, layout.position_bias);
  x = layer_norm(x + linear(mixed, w / output, shape.square()), w / first_norm, shape.epsilon);

  const auto [up, down, second_norm] = layout.mlp;
  const Value hidden = activate(linear(x, w / up, shape.hidden), shape.activation);
  return layer_norm(x + linear(hidden, w / down, shape.square()), w / second_norm, shape.epsilon);
}

void build(ModelBuilder& builder, const Config& config, const EncoderShape& shape,
           const Layout& layout) {
  if (config.text("position_embedding_type", "absolute") != "absolute")
    config.refuse("`position_embedding_type`");
  if (config.flag("is_decoder", false)) config.refuse("`is_decoder`");
  // What training left behind.
  for (const char* unused : {"pooler.", "cls.", "lm_head.", "vocab_transform.", "vocab_layer_norm.",
                             "vocab_projector.", "embeddings.position_ids"}) {
    builder.ignore(unused);
  }
  const std::size_t positions =
      config.size("max_position_embeddings", {.fallback = 512, .least = layout.first_position + 1});
  builder.begin_text_graph(shape.layers, longest_text(config, positions - layout.first_position));

  const Scope w{"embeddings"};
  Value x = embed(builder, w / "word_embeddings", config.size("vocab_size"), shape.width);
  if (layout.token_types > 0)
    x = plus_first_row(x, w / "token_type_embeddings", layout.token_types);
  x = x + embed_positions(builder, w / "position_embeddings", positions, shape.width,
                          layout.first_position);
  x = layer_norm(x, w / "LayerNorm", shape.epsilon);
  for (std::size_t index = 0; index < shape.layers; ++index)
    x = layer(x, Scope{layout.layers} / index, shape, layout);
  end_text_encoder(builder, x, config);
}

Layout bert_layout(const Config& config) {
  return {.attention = {"attention.self.query", "attention.self.key", "attention.self.value",
                        "attention.output.dense", "attention.output.LayerNorm"},
          .token_types = config.size("type_vocab_size", {.fallback = 2, .most = 64})};
}

}  // namespace

void build_bert(ModelBuilder& builder, const Config& config) {
  build(builder, config, EncoderShape::read(config), bert_layout(config));
}

void build_roberta(ModelBuilder& builder, const Config& config) {
  Layout layout = bert_layout(config);
  layout.first_position = config.size("pad_token_id", {.fallback = 1, .least = 0}) + 1;
  build(builder, config, EncoderShape::read(config), layout);
}

void build_mpnet(ModelBuilder& builder, const Config& config) {
  build(builder, config, EncoderShape::read(config),
        {.attention = {"attention.attn.q", "attention.attn.k", "attention.attn.v",
                       "attention.attn.o", "attention.LayerNorm"},
         .first_position = 2,
         .position_bias = {.bucket_table = Scope{"encoder.relative_attention_bias"}}});
}

void build_distilbert(ModelBuilder& builder, const Config& config) {
  const std::size_t width = config.size("dim");
  build(builder, config,
        {.layers = config.size("n_layers", {.most = kMaxEncoderLayers}),
         .width = width,
         .heads = heads_across(width, config.size("n_heads")),
         .hidden = {config.size("hidden_dim"), true},
         .activation = read_activation(config, "activation"),
         .epsilon = 1e-12F},
        {.layers = "transformer.layer",
         .attention = {"attention.q_lin", "attention.k_lin", "attention.v_lin", "attention.out_lin",
                       "sa_layer_norm"},
         .mlp = {"ffn.lin1", "ffn.lin2", "output_layer_norm"}});
}

}  // namespace sedum
