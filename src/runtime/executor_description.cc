// What an executor reports, for sedum_model_describe and sedum_model_measure_limits.
#include <algorithm>
#include <array>
#include <chrono>
#include <nlohmann/json.hpp>

#include "runtime/executor.h"

namespace sedum {
namespace {

// `work` takes a run of items, and returns how much it did.
template <typename Work>
double median_rate(ThreadPool& pool, std::size_t items, const Work& work) {
  std::array<double, 11> rates{};
  for (double& rate : rates) {
    std::atomic<std::uint64_t> total = 0;
    const auto start = std::chrono::steady_clock::now();
    pool.for_runs(items, [&](std::size_t first, std::size_t end, std::size_t /*worker*/) {
      total += work(first, end);
    });
    const std::chrono::duration<double> elapsed = std::chrono::steady_clock::now() - start;
    rate = static_cast<double>(total) / elapsed.count();
  }
  std::ranges::sort(rates);
  return rates[rates.size() / 2];
}

}  // namespace

// Its keys are documented, so they can never change.
Json Executor::describe() const {
  Json description{
      {"family", spec().family},
      {"task", spec().task()},
      {"takes_images", model_->attachment_processor() != nullptr},
      {"takes_sound", model_->takes_sound()},
      {"has_draft_head", spec().draft_head.has_value()},
      {"quant", model_->settings().quant},
      {"format_version", model_->file().version()},
      {"parameters", spec().parameters()},
      {"vocabulary_size", spec().vocabulary_size},
      {"context_length", spec().context_length},
      {"layers", spec().layers},
      {"cache_precisions", model_->settings().caches},
      {"file_bytes", model_->file().size()},
      {"weight_bytes_per_token", costs_.weight_bytes},
      {"state_bytes_per_token", costs_.state_bytes},
      {"fixed_state_bytes", costs_.fixed_state_bytes + spec().transcription_bytes()},
      {"scratch_bytes", costs_.scratch_bytes},
      {"overhead_bytes", MemoryBudget::kAllowance + fixed_bytes() + placement_->held_bytes()},
      {"margin_bytes", (MemoryBudget::kAllowance + logit_bytes()) / 2},
      {"table_bytes", model_->file().section(Section::kSmall).size()},
      {"streamed_bytes", pager_.size()},
      {"resident_bytes", pager_.kept_bytes()},
      {"shared_steps", batched_steps_.load()},
      {"macs",
       {{"body", costs_.body_macs},
        {"head", costs_.head_macs},
        {"attention", costs_.attention_macs},
        {"last_rows_only", costs_.last_rows_macs},
        {"last_rows_attention", costs_.last_rows_attention_macs},
        {"window", costs_.window_macs},
        {"last_rows_window", costs_.last_rows_window_macs}}},
      {"window", costs_.window},
      {"has_chat_template", model_->chat_template().has_value()},
      {"stop_tokens", model_->settings().stop_tokens},
      {"sampling", model_->settings().sampling.to_json()},
      {"kernels", kernels_->name},
      {"threads", pool_->active()}};
  placement_->describe(spec(), description);
  if (const std::optional<EmbeddingConfig>& embedding = spec().embedding;
      embedding && kHasEmbeddings) {
    description["fixed_state_bytes"] = costs_.fixed_state_bytes + bytes_to_embed(0);
    description["dimensions"] = spec().encoder()->result_width();
    description["pooling"] = kPoolingNames[static_cast<std::size_t>(embedding->pooling)];
    description["normalized"] = embedding->is_normalised;
    description["prompts"] = embedding->prompts;
  }
  description["adapters"] = Json::array();
  for (const auto& [name, adapter] : adapters_.list()) description["adapters"].push_back(name);
  for (const Node& node : spec().graphs.back().nodes) {
    const auto* experts = node.as<ops::Experts>();
    if (experts == nullptr) continue;
    const ExpertCache::Counts counts = pager_.expert_cache().counts();
    description["experts"] = {{"count", experts->routing.experts},
                              {"chosen", experts->routing.chosen},
                              {"bytes", model_->file().section(Section::kExperts).size()},
                              {"cache_hits", counts.hits},
                              {"cache_misses", counts.misses}};
    break;
  }
  if (model_->attachment_processor() != nullptr)
    description["encoded_tiles"] = attachment_encoder_.encoded_tiles();
  return description;
}

HardwareLimits Executor::measure_limits() {
  const FairLock::Guard guard(lock_, nullptr);
  pause_.wait_out(nullptr);
  return measure_hardware_limits(*kernels_, *pool_, pager_.resident());
}

HardwareLimits measure_hardware_limits(const Kernels& kernels, ThreadPool& pool, Bytes weights) {
  constexpr std::size_t kRounds = 50000;
  constexpr std::size_t kPieceBytes = 1 << 20;
  const auto multiply = [&](std::size_t first, std::size_t end) {
    return kernels.spin_multipliers((end - first) * kRounds);
  };
  const auto read = [&](std::size_t first, std::size_t end) {
    const std::size_t size = std::min(end * kPieceBytes, weights.size()) - first * kPieceBytes;
    kernels.read_bytes(weights.data() + first * kPieceBytes, size);
    return size;
  };
  return {median_rate(pool, 32 * pool.size(), multiply),
          median_rate(pool, divide_up(weights.size(), kPieceBytes), read)};
}

}  // namespace sedum
