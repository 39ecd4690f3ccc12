#include "convert/backward.h"

#include <cmath>

#include "backends/cpu/cpu_backend.h"
#include "kernels/select.h"
#include "runtime/made_up_model.h"
#include "support/kernel_sets.h"

namespace sedum {
namespace {

// Between them, every operation that a decoder has.
constexpr std::string_view kDecoders[] = {
    R"({"model_type": "gemma4_text", "vocab_size": 70, "vocab_size_per_layer_input": 70,
    "hidden_size": 24, "intermediate_size": 24, "num_hidden_layers": 4, "num_attention_heads": 2,
    "num_key_value_heads": 1, "head_dim": 16, "global_head_dim": 32, "sliding_window": 5,
    "layer_types": ["sliding_attention", "full_attention", "sliding_attention", "full_attention"],
    "num_kv_shared_layers": 2, "hidden_size_per_layer_input": 8})",
    R"({"model_type": "gemma2", "vocab_size": 70, "hidden_size": 24, "intermediate_size": 200,
    "num_hidden_layers": 2, "num_attention_heads": 4, "num_key_value_heads": 2, "head_dim": 16,
    "query_pre_attn_scalar": 4, "attn_logit_softcapping": 2})",
    R"({"model_type": "lfm2_moe", "vocab_size": 70, "hidden_size": 32, "intermediate_size": 24,
    "num_hidden_layers": 3, "num_attention_heads": 2, "num_key_value_heads": 1, "conv_bias": true,
    "layer_types": ["conv", "full_attention", "conv"], "num_dense_layers": 1, "num_experts": 4,
    "num_experts_per_tok": 2, "moe_intermediate_size": 32})",
    R"({"model_type": "qwen3_moe", "vocab_size": 70, "hidden_size": 32, "intermediate_size": 24,
    "num_hidden_layers": 1, "num_attention_heads": 2, "num_key_value_heads": 1, "num_experts": 4,
    "num_experts_per_tok": 2, "moe_intermediate_size": 32, "norm_topk_prob": false})",
    R"({"model_type": "qwen3_5_moe_text", "vocab_size": 70, "hidden_size": 32, "head_dim": 16,
    "num_hidden_layers": 2, "num_attention_heads": 2, "num_key_value_heads": 1,
    "full_attention_interval": 2, "linear_num_key_heads": 2, "linear_key_head_dim": 16,
    "linear_num_value_heads": 4, "linear_value_head_dim": 16, "num_experts": 4,
    "num_experts_per_tok": 2, "moe_intermediate_size": 32, "shared_expert_intermediate_size": 32})"};

constexpr std::array<Token, 9> kText = {3, 17, 60, 8, 17, 41, 2, 69, 25};

class Backward : public ::testing::Test {
 protected:
  Matrix random_matrix(std::size_t rows, std::size_t columns) {
    Matrix matrix{rows, columns};
    for (float& value : matrix.values) value = std::normal_distribution<float>()(random_);
    return matrix;
  }

  // The head's input, dotted with `direction`.
  double forward(const ModelSpec& spec, const Weights& weights, const Matrix& direction,
                 Tape* tape) {
    double sum = 0;
    const auto observe = [&](const Graph& graph, NodeId id, const ValueReader& value_of) {
      const Node& node = graph.nodes[id];
      for (const NodeId input : node.inputs) {
        if (tape != nullptr && Tape::keeps_inputs_of(node))
          must(tape->record(input, value_of(input)));
      }
      if (node.is<ops::Logits>())
        sum = dot<float>(Matrix::copy_of(value_of(node.inputs[0])).row(0), direction.row(0),
                         direction.values.size());
      return Status();
    };
    const auto backend = must(make_cpu_backend(spec, weights, tools_.kernels, *pool_,
                                               {.max_rows = kText.size(), .observer = observe}));
    must(backend->run({.graph = spec.decoder(),
                       .state = backend->new_state().get(),
                       .input = {.tokens = kText}}));
    return sum;
  }

  std::mt19937 random_{1};  // NOLINT(bugprone-random-generator-seed)
  std::unique_ptr<ThreadPool> pool_ = must(ThreadPool::create(2));
  Quantiser tools_{*must(select_kernels()), *pool_};
};

TEST_F(Backward, GivesEveryMatrixTheGradientThatFiniteDifferencesDo) {
  for (const std::string_view config : kDecoders) {
    const auto model = must(MadeUpModel::create({config, Encoding::kF32, CachePrecision::kF32},
                                                tools_.kernels, *pool_));
    const ModelSpec& spec = model->spec();
    const Matrix direction = random_matrix(kText.size(), spec.hidden_size());
    Tape tape(must(create_scratch_file_beside(::testing::TempDir() + "/tape")));
    forward(spec, model->weights(), direction, &tape);

    std::map<WeightId, Matrix> gradients;
    const auto add_gradient = [&](const ProductGradient& each) {
      const WeightSpec& weight = spec.weights[each.weight];
      const Matrix own =
          product(tools_.kernels, *pool_, transposed(each.gradient), transposed(each.inputs));
      Matrix& whole =
          gradients.try_emplace(each.weight, Matrix{weight.rows, weight.columns}).first->second;
      std::ranges::copy(own.values, whole.row(each.expert * own.rows));
      return Status();
    };
    must(run_backward(
        spec, model->weights(), tape, direction, tools_,
        {.on_value = [](NodeId, const Matrix&) { return Status(); }, .on_product = add_gradient}));
    EXPECT_EQ(gradients.size() + 1,
              std::ranges::count(spec.weights, true, &WeightSpec::multiplied));

    for (const auto& entry : gradients) {
      const WeightId id = entry.first;
      const Matrix& gradient = entry.second;
      // A step along the gradient, which should move the sum by this much.
      constexpr float kMove = 0.01F;
      const float squares = dot<float>(gradient.row(0), gradient.row(0), gradient.values.size());
      const auto moved = [&](float move) {
        Weights weights = model->weights();
        Matrix values = decoded_rows(weights.tensors[id], 0, gradient.rows, *pool_);
        add_scaled(gradient.row(0), move / squares, gradient.values.size(), values.row(0));
        weights.tensors[id].data = bytes_of(std::span(values.values)).data();
        return forward(spec, weights, direction, nullptr);
      };
      EXPECT_NEAR((moved(kMove) - moved(-kMove)) / (2 * kMove), 1, 0.01)
          << spec.family << ' ' << spec.weights[id].name;
    }
  }
}

}  // namespace
}  // namespace sedum
