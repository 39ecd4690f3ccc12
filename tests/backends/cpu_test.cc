#include <cmath>
#include <deque>
#include <map>
#include <numeric>

#include "backends/cpu/cpu_backend.h"
#include "backends/cpu/plan.h"
#include "backends/reference/reference.h"
#include "convert/quantiser.h"
#include "convert/smoothing.h"
#include "models/families.h"
#include "support/kernel_sets.h"

namespace sedum {
namespace {

constexpr std::string_view kConfig = R"({"model_type": "qwen3", "vocab_size": 70, "hidden_size": 40,
  "intermediate_size": 72, "num_hidden_layers": 2, "num_attention_heads": 4, "head_dim": 16,
  "num_key_value_heads": 2, "attention_bias": true, "tie_word_embeddings": true})";

// Between them, every kind of state.
constexpr std::string_view kStatefulConfigs[] = {
    R"({"model_type": "gemma4_text", "vocab_size": 70, "vocab_size_per_layer_input": 70,
    "hidden_size": 24, "intermediate_size": 24, "num_hidden_layers": 4, "num_attention_heads": 2,
    "num_key_value_heads": 1, "head_dim": 16, "global_head_dim": 32, "sliding_window": 37,
    "layer_types": ["sliding_attention", "full_attention", "sliding_attention", "full_attention"],
    "num_kv_shared_layers": 2, "hidden_size_per_layer_input": 8, "final_logit_softcapping": 3})",
    R"({"model_type": "lfm2", "vocab_size": 70, "hidden_size": 40, "intermediate_size": 24,
    "block_auto_adjust_ff_dim": false, "num_hidden_layers": 2, "num_attention_heads": 1,
    "num_key_value_heads": 1, "head_dim": 16, "full_attn_idxs": [0], "conv_bias": true})",
    R"({"model_type": "qwen3_5_text", "vocab_size": 70, "hidden_size": 24, "intermediate_size": 24,
    "num_hidden_layers": 2, "num_attention_heads": 1, "head_dim": 16, "full_attention_interval": 2,
    "linear_num_key_heads": 1, "linear_key_head_dim": 16, "linear_num_value_heads": 2,
    "linear_value_head_dim": 32})"};

// Operations in an order that no fusion rule covers.
ModelGraphs awkward_graph() {
  Builder builder;
  builder.begin_graph("decoder", {});
  const Value x = embed(builder, {"table"}, 70, 32);
  const Value normed = rms_norm(x, {"a"}, {.epsilon = 1e-5F});
  const Value roped =
      rope(rms_norm(linear(normed, {"b"}, {32}), {"c"}, {1e-5F, 8}), 16, {std::vector(6, 0.3F)});
  const Value mixed = causal_attention(roped, roped, normed, {"d"}, {16, 0.25F}).output;
  const Value gate = linear(mixed, {"e"}, {32});
  logits(activate(gate, Activation::kSilu) * linear(mixed, {"f"}, {32}) + gate + x * x, {"g"},
         {70});
  return must(std::move(builder).finish());
}

class FusedBackend : public OnEverySet {
 protected:
  // Random weights in the given encoding, and one cache of each given precision in turn.
  void load(ModelGraphs graph, Encoding encoding, const std::vector<CachePrecision>& precisions) {
    model_ = std::move(graph);
    weights_ = {};
    const auto pool = must(ThreadPool::create(1));
    for (const WeightSpec& spec : model_.weights) {
      std::vector<float>& values = floats_.emplace_back(random_floats(spec.rows * spec.columns));
      for (float& value : values) value = spec.is_vector() ? 1 + 0.2F * value : 0.15F * value;
      if (spec.origin.change == Origin::Change::kNegativeExp) {
        for (float& value : values) value *= -0.1F;
      }
      Tensor& tensor = weights_.tensors.emplace_back(
          Tensor{Encoding::kF32, spec.rows, spec.columns, bytes_of(std::span(values)).data()});
      if (spec.is_vector() || is_float(encoding)) continue;

      const std::size_t width = padded_width(spec.columns);
      const std::vector<double> even(spec.columns, 1);
      const auto& smoothing =
          smoothings_.try_emplace(width, smoothing_scales(even, even, width)).first->second;
      const auto encode = [&](bool residual) {
        std::string bytes;
        must(Quantiser{kernels(), *pool}.encode(tensor, {encoding, smoothing, {}, residual},
                                                [&](Bytes piece) {
                                                  bytes += text_of(piece);
                                                  return Status();
                                                }));
        return bytes_of(bytes_.emplace_back(std::move(bytes))).data();
      };
      const std::uint8_t* residual = spec.gathered ? encode(true) : nullptr;
      tensor = {encoding,         spec.rows, spec.columns, encode(false), hadamard_block_for(width),
                smoothing.data(), residual};
    }
    for (std::size_t index = 0; index < model_.kv_caches.size(); ++index) {
      weights_.kv_caches.push_back({precisions[index % precisions.size()]});
    }
  }

  Step step_of(State* state, std::span<const Token> tokens, std::size_t position,
               StepOutput output = {}) const {
    return {.graph = model_.decoder(),
            .state = state,
            .input = {.tokens = tokens, .position = position},
            .output = output};
  }

  // Logits after every token, fed `rows` at a time. If `last_only`, after each step's last token.
  std::vector<float> run(Backend& backend, std::size_t length, std::size_t rows,
                         bool last_only = false) const {
    std::vector<Token> tokens(length);
    for (std::size_t index = 0; index < length; ++index)
      tokens[index] = static_cast<Token>(index * index % 67);
    const auto state = backend.new_state();
    std::vector<float> logits;
    for (std::size_t position = 0; position < length; position += rows) {
      const auto some = std::span(tokens).subspan(position, std::min(rows, length - position));
      const std::size_t wanted = last_only ? 1 : some.size();
      logits.resize(logits.size() + wanted * 70);
      must(backend.run(
          step_of(state.get(), some, position, {wanted, &logits[logits.size() - wanted * 70]})));
    }
    return logits;
  }

  std::vector<float> run_cpu(std::size_t length, std::size_t rows, std::size_t threads,
                             bool last_only = false) {
    const auto pool = must(ThreadPool::create(threads));
    return run(*must(make_cpu_backend(model_, weights_, kernels(), *pool, {.max_rows = rows})),
               length, rows, last_only);
  }

  double error_from_reference() {
    const std::vector<float> expected = run(*make_reference_backend(model_, weights_), 70, 32);
    const std::vector<float> actual = run_cpu(70, 50, 2);
    double errors = 0;
    double squares = 0;
    for (std::size_t index = 0; index < expected.size(); ++index) {
      errors += std::pow(actual[index] - expected[index], 2);
      squares += std::pow(expected[index], 2);
    }
    return std::sqrt(errors / squares);
  }

  ModelGraphs model_;
  Weights weights_;
  std::deque<std::vector<float>> floats_;
  std::deque<std::string> bytes_;
  std::map<std::size_t, std::vector<float>> smoothings_;
};
SEDUM_ON_EVERY_SET(FusedBackend);

TEST_P(FusedBackend, AgreesWithTheReferenceFusedOrNot) {
  for (const ModelGraphs& graph : {ModelGraphs(must(build_model_spec(kConfig))), awkward_graph()}) {
    load(graph, Encoding::kF32, {CachePrecision::kF32});
    EXPECT_LT(error_from_reference(), 1e-5);
    load(graph, Encoding::kF32, {CachePrecision::kInt16});
    EXPECT_LT(error_from_reference(), 2e-4);
    load(graph, Encoding::kInt8Tiles, {CachePrecision::kInt8});
    EXPECT_LT(error_from_reference(), 0.03);
    for (const Encoding encoding :
         {Encoding::kInt3Tiles, Encoding::kInt4Tiles, Encoding::kInt5Tiles, Encoding::kInt6Tiles}) {
      load(graph, encoding, {CachePrecision::kInt8});
      EXPECT_LT(error_from_reference(), encoding == Encoding::kInt3Tiles ? 0.05 : 0.04);
    }
    load(graph, Encoding::kInt8Tiles, {CachePrecision::kK8V4});
    EXPECT_LT(error_from_reference(), 0.12);
  }
}

TEST_P(FusedBackend, GivesTheSameBitsWhateverTheThreadsAndSteps) {
  constexpr std::size_t kLength = kChunkPositions + 45;
  for (const Encoding encoding : {Encoding::kInt4Tiles, Encoding::kInt8Tiles, Encoding::kF32}) {
    const CachePrecision second =
        encoding == Encoding::kInt4Tiles ? CachePrecision::kInt16 : CachePrecision::kK8V4;
    load(must(build_model_spec(kConfig)), encoding,
         is_float(encoding) ? std::vector{CachePrecision::kF32}
                            : std::vector{CachePrecision::kInt8, second});
    const std::vector<float> whole = run_cpu(kLength, kLength, 1);
    for (const auto& [rows, threads] : {std::pair(1, 1), {1, 2}, {7, 3}, {63, 2}}) {
      ASSERT_TRUE(run_cpu(kLength, rows, threads) == whole)
          << rows << " rows, " << threads << " threads";
    }
    ASSERT_EQ(run_cpu(kLength, kLength, 2, /*last_only=*/true),
              std::vector(whole.end() - 70, whole.end()));
  }
}

TEST_P(FusedBackend, KeepsEveryKindOfStateAlikeWhateverTheSteps) {
  constexpr std::size_t kLength = kChunkPositions + 45;
  for (const std::string_view config : kStatefulConfigs) {
    SCOPED_TRACE(config);
    load(must(build_model_spec(config)), Encoding::kF32, {CachePrecision::kF32});
    EXPECT_LT(error_from_reference(), 2e-5);
    load(model_, Encoding::kInt4Tiles, {CachePrecision::kInt8});
    const std::vector<float> whole = run_cpu(kLength, kLength, 1);
    for (const auto& [rows, threads] : {std::pair(1, 2), {36, 1}, {74, 3}}) {
      ASSERT_TRUE(run_cpu(kLength, rows, threads) == whole) << rows << " rows";
    }
    ASSERT_EQ(run_cpu(kLength, kLength, 2, /*last_only=*/true),
              std::vector(whole.end() - 70, whole.end()));
  }
}

TEST_P(FusedBackend, CarriesAPromptsRowsInABatchWithoutTheirLogits) {
  for (const std::string_view config : kStatefulConfigs) {
    load(must(build_model_spec(config)), Encoding::kInt5Tiles, {CachePrecision::kK8V4});
    const auto pool = must(ThreadPool::create(2));
    const auto backend = must(make_cpu_backend(model_, weights_, kernels(), *pool));
    std::vector<Token> prompt(50);
    std::iota(prompt.begin(), prompt.end(), 3);
    const std::vector<Token> reply = {9, 4};
    const auto logits = [&](bool together) {
      std::vector<float> values(3 * 70);
      const std::array states = {backend->new_state(), backend->new_state()};
      for (std::size_t half = 0; half < 2; ++half) {
        const std::array steps = {
            step_of(states[0].get(), std::span(prompt).subspan(25 * half, 25), 25 * half,
                    {half, values.data()}),
            step_of(states[1].get(), {&reply[half], 1}, half, {1, &values[(1 + half) * 70]})};
        const Guarded<float> room((1 + half) * 70);
        if (together) must(backend->run_together(steps, room.data()));
        for (const Step& step : steps) must(together ? Status() : backend->run(step));
      }
      return values;
    };
    EXPECT_EQ(logits(true), logits(false));
  }
}

TEST_P(FusedBackend, GivesStepsThatRunTogetherTheBitsThatTheyHaveAlone) {
  for (const std::string_view config : kStatefulConfigs) {
    load(must(build_model_spec(config)), Encoding::kInt4Tiles, {CachePrecision::kInt8});
    const auto pool = must(ThreadPool::create(2));
    const auto backend = must(make_cpu_backend(model_, weights_, kernels(), *pool));
    const std::vector<Token> tokens = {3, 1, 4, 1, 5, 9, 2, 6};
    std::vector<std::unique_ptr<State>> states;
    std::vector<Step> steps;
    std::vector<float> alone(3 * 2 * 70);
    std::vector<float> together(alone.size());
    for (std::size_t index = 0; index < 3; ++index) {
      const std::vector<Token> earlier(1 + 40 * index, 7);
      State* state = states.emplace_back(backend->new_state()).get();
      must(backend->run(step_of(state, earlier, 0)));
      Step step = step_of(state, std::span(tokens).first(2 + 2 * index), earlier.size(),
                          {1 + index % 2, &together[index * 140]});
      steps.push_back(step);
      const std::unique_ptr<State> copy = state->share();
      step.state = copy.get();
      step.output.values = &alone[index * 140];
      must(backend->run(step));
    }
    std::vector<float> room(12 * 70);
    must(backend->run_together(steps, room.data()));
    EXPECT_EQ(together, alone);
  }
}

TEST_P(FusedBackend, IsNotSpoiltByANaNThatItWasToldToForget) {
  for (const auto precision :
       {CachePrecision::kF32, CachePrecision::kInt16, CachePrecision::kInt8}) {
    load(awkward_graph(), Encoding::kF32, {precision});
    floats_[floats_.size() - model_.weights.size()][69 * 32] = NAN;
    const auto pool = must(ThreadPool::create(1));
    const auto backend = must(make_cpu_backend(model_, weights_, kernels(), *pool));
    const auto state = backend->new_state();
    std::vector<float> logits(70);
    must(backend->run(step_of(state.get(), std::vector<Token>{0, 5, 69}, 0, {1, logits.data()})));
    EXPECT_TRUE(std::isnan(logits[0]));
    must(backend->run(step_of(state.get(), std::vector<Token>{1}, 1, {1, logits.data()})));
    EXPECT_EQ(logits, run(*backend, 2, 2, /*last_only=*/true));
  }
}

TEST_P(FusedBackend, GivesAHiddenStateThatRowWiseOperationsFollow) {
  Builder builder;
  builder.begin_graph("decoder", {});
  const Value embedded = embed(builder, {"table"}, 70, 32);
  const Value x = embedded + linear(embedded, {"a"}, {32}) * 0.6F;
  builder.end_layer(x);
  logits(rms_norm(x, {"b"}, {.epsilon = 1e-5F}) * 0.5F, {"c"}, {70});
  load(must(std::move(builder).finish()), Encoding::kF32, {});

  const auto hidden_state = [&](Backend& backend) {
    const std::size_t layers[] = {0};
    std::vector<float> logits(70);
    std::vector<float> hidden(32);
    must(backend.run(step_of(backend.new_state().get(), std::vector<Token>{3, 1, 4}, 0,
                             {1, logits.data(), {layers, hidden.data()}})));
    return hidden;
  };
  const auto pool = must(ThreadPool::create(1));
  const auto actual = hidden_state(*must(make_cpu_backend(model_, weights_, kernels(), *pool)));
  const auto expected = hidden_state(*make_reference_backend(model_, weights_));
  for (std::size_t column = 0; column < expected.size(); ++column)
    EXPECT_NEAR(actual[column], expected[column], 1e-5);
}

TEST_P(FusedBackend, FusesALayerIntoFiveStages) {
  load(must(build_model_spec(kConfig)), Encoding::kInt4Tiles, {CachePrecision::kInt8});
  EXPECT_EQ(make_plan(*model_.decoder(), weights_, /*fuse=*/true).stages.size(), 1 + 2 * 5 + 1U);
}

}  // namespace
}  // namespace sedum
