#include "runtime/self_test.h"

#include <cmath>

#include "backends/accelerator.h"
#include "backends/agreement.h"
#include "backends/cpu/cpu_backend.h"
#include "backends/reference/reference.h"
#include "base/build.h"
#include "kernels/select.h"
#include "runtime/made_up_model.h"

namespace sedum {
namespace {

// Its widths leave partial tiles and groups, and need Hadamard blocks of three sizes.
constexpr std::string_view kAttendingConfig = R"({"model_type": "qwen3", "vocab_size": 70,
  "hidden_size": 64, "intermediate_size": 88, "num_hidden_layers": 2, "num_attention_heads": 4,
  "head_dim": 32, "num_key_value_heads": 2, "attention_bias": true, "tie_word_embeddings": true})";
// A convolution and a delta rule.
constexpr std::string_view kRecurrentConfig = R"({"model_type": "qwen3_5_text", "vocab_size": 70,
  "hidden_size": 40, "intermediate_size": 24, "num_hidden_layers": 2, "num_attention_heads": 1,
  "head_dim": 16, "full_attention_interval": 2, "linear_num_key_heads": 1,
  "linear_key_head_dim": 16, "linear_num_value_heads": 2, "linear_value_head_dim": 32})";
// Its rows are whole blocks of GGUF's longest types, and it has a matrix for each type.
constexpr std::string_view kBlockConfig = R"({"model_type": "llama", "vocab_size": 70,
  "hidden_size": 256, "intermediate_size": 256, "num_hidden_layers": 2, "num_attention_heads": 4,
  "num_key_value_heads": 1, "tie_word_embeddings": true})";

struct SelfTestCase {
  const char* name;
  MadeUpShape shape;
  std::size_t prompt_tokens;
  double most_error;  // Root-mean-square, as a share of the reference's.
};

constexpr std::size_t kPastOneChunk = kChunkPositions + 3;
constexpr double kFloatError = 1e-4;
constexpr double kIntegerError = 0.1;
// Sets give the same bits until the highest logits are computed again with float weights.
constexpr double kErrorBetweenSets = 1e-6;

constexpr SelfTestCase kSelfTestCases[] = {
    {"int4",
     {kAttendingConfig, Encoding::kInt4Tiles, CachePrecision::kInt8},
     kPastOneChunk,
     kIntegerError},
    {"int3", {kAttendingConfig, Encoding::kInt3Tiles, CachePrecision::kInt8}, 13, kIntegerError},
    {"int5", {kAttendingConfig, Encoding::kInt5Tiles, CachePrecision::kInt8}, 13, kIntegerError},
    {"int6",
     {kAttendingConfig, Encoding::kInt6Tiles, CachePrecision::kK8V4},
     70,
     2 * kIntegerError},
    {"int8", {kAttendingConfig, Encoding::kInt8Tiles, CachePrecision::kInt16}, 70, kIntegerError},
    {"GGUF", {kBlockConfig, Encoding::kBlockTiles, CachePrecision::kInt8}, 13, kIntegerError},
    {"f32", {kAttendingConfig, Encoding::kF32, CachePrecision::kF32}, 70, kFloatError},
    {"f16", {kAttendingConfig, Encoding::kF16, CachePrecision::kF32}, 13, kFloatError},
    {"bf16", {kAttendingConfig, Encoding::kBf16, CachePrecision::kF32}, 13, kFloatError},
    {"recurrent f32", {kRecurrentConfig, Encoding::kF32, CachePrecision::kF32}, 37, kFloatError},
};

enum class PromptLogits { kAll, kLast };

// The logits of a prompt, then of a few tokens at once, and then of one. Each has other kernels.
Result<std::vector<float>> self_test_logits(const MadeUpModel& model, Backend& backend,
                                            std::size_t prompt_tokens, PromptLogits wanted) {
  const std::unique_ptr<State> state = backend.new_state();
  std::vector<float> all;
  std::size_t position = 0;
  for (const std::size_t count : {prompt_tokens, std::size_t{5}, std::size_t{1}}) {
    const std::size_t rows = position == 0 && wanted == PromptLogits::kLast ? 1 : count;
    SEDUM_ASSIGN(const std::vector<float> logits,
                 model.feed(backend, *state, position, count, rows));
    all.insert(all.end(), logits.begin(), logits.end());
    position += count;
  }
  return all;
}

double relative_error(std::span<const float> actual, std::span<const float> expected) {
  double errors = 0;
  double squares = 0;
  for (std::size_t index = 0; index < expected.size(); ++index) {
    errors += std::pow(actual[index] - expected[index], 2);
    squares += std::pow(expected[index], 2);
  }
  return std::sqrt(errors / squares);
}

// What is wrong with the set's results, or nothing.
Result<std::string> fault_in(const Kernels& kernels, const SelfTestCase& test, ThreadPool& pool) {
  const Kernels& plainest = *available_kernels().front();
  SEDUM_ASSIGN(const auto model, MadeUpModel::create(test.shape, plainest, pool));
  const auto logits_with = [&](const Kernels& set) -> Result<std::vector<float>> {
    SEDUM_ASSIGN(const auto backend, make_cpu_backend(model->spec(), model->weights(), set, pool));
    return self_test_logits(*model, *backend, test.prompt_tokens, PromptLogits::kAll);
  };
  SEDUM_ASSIGN(const std::vector<float> actual, logits_with(kernels));
  SEDUM_ASSIGN(const std::vector<float> expected,
               self_test_logits(*model, *make_reference_backend(model->spec(), model->weights()),
                                test.prompt_tokens, PromptLogits::kAll));
  const double error = relative_error(actual, expected);
  if (std::isnan(error) || error > test.most_error) {
    return formatted("with {} weights, its results are {:.2g}% away from the reference's",
                     test.name, 100 * error);
  }
  if (is_float(test.shape.encoding) || &kernels == &plainest) return "";
  SEDUM_ASSIGN(const std::vector<float> plain, logits_with(plainest));
  const double difference = relative_error(actual, plain);
  if (difference <= kErrorBetweenSets) return "";
  return formatted("with {} weights, its results are {:.2g}% away from the {} set's", test.name,
                   100 * difference, plainest.name);
}

Result<std::unique_ptr<Accelerator>> start_named(std::string_view name,
                                                 const AcceleratorContext& context) {
  if constexpr (kHasNpu) {
    if (name == "npu") return start_npu(context);
  }
  if constexpr (kHasVulkan) {
    if (name == "vulkan") return start_vulkan(context);
  }
  return (name == "npu" ? kNpuPart : kVulkanPart).absence();
}

Status compare_with_reference(const MadeUpModel& model, Accelerator& accelerator) {
  constexpr std::size_t kPromptTokens = 128;
  SEDUM_ASSIGN(const std::vector<float> expected,
               self_test_logits(model, *make_reference_backend(model.spec(), model.weights()),
                                kPromptTokens, PromptLogits::kLast));
  SEDUM_ASSIGN(const std::vector<float> actual,
               self_test_logits(model, accelerator, kPromptTokens, PromptLogits::kLast));
  if (accelerator.report(Work::kPrefill).steps == 0)
    return fail(ErrorKind::kInternal, "it left the prompt to the CPU");
  return check_agreement(OutputKind::kFeatures, actual, expected);
}

}  // namespace

Result<SelfTestResult> test_kernels(const Kernels& kernels) {
  SEDUM_ASSIGN(const auto pool, ThreadPool::create(0));
  for (const SelfTestCase& test : kSelfTestCases) {
    SEDUM_ASSIGN(std::string fault, fault_in(kernels, test, *pool));
    if (!fault.empty()) return SelfTestResult{SelfTestResult::Verdict::kFailed, std::move(fault)};
  }
  return SelfTestResult{};
}

Result<SelfTestResult> test_accelerator(std::string_view name) {
  using enum SelfTestResult::Verdict;
  const Kernels& kernels = *available_kernels().front();
  SEDUM_ASSIGN(const auto pool, ThreadPool::create(1));
  SEDUM_ASSIGN(const auto model, MadeUpModel::create(kSelfTestCases[0].shape, kernels, *pool));
  if (const Status moved = model->move_to_temporary_file(); !moved.ok())
    return SelfTestResult{kUnavailable, moved.error().message};
  SEDUM_ASSIGN(const auto cpu, make_cpu_backend(model->spec(), model->weights(), kernels, *pool));
  Pager pager(model->mapping(), model->bytes());
  const auto reserve = [](std::size_t bytes) -> Result<SharedReservation> {
    SEDUM_ASSIGN(Reservation room, Reservation::if_free(bytes));
    return std::make_shared<Reservation>(std::move(room));
  };
  const auto started = start_named(name, {.model = model->spec(),
                                          .weights = model->weights(),
                                          .file = model->mapping(),
                                          .cpu = *cpu,
                                          .kernels = kernels,
                                          .pager = pager,
                                          .verify_weights = [] { return Status(); },
                                          .reserve = reserve});
  if (!started.ok()) {
    // The NPU's back end has a test of its own, and does not start if its device fails that.
    const std::string& reason = started.error().message;
    return SelfTestResult{reason.find(kInSelfTest) == reason.npos ? kUnavailable : kFailed, reason};
  }
  Accelerator& accelerator = **started;
  const Status agreement = compare_with_reference(*model, accelerator);
  return SelfTestResult{.verdict = agreement.ok() ? kPassed : kFailed,
                        .reason = agreement.ok() ? "" : agreement.error().message,
                        .device = accelerator.device(),
                        .is_emulated = accelerator.is_emulated()};
}

}  // namespace sedum
