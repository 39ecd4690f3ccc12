// What sedum_model_describe gives. Its keys are documented, so they can never change.
#include <nlohmann/json.hpp>

#include "runtime/executor.h"

namespace sedum {

Json Executor::describe() const {
  Json description{
      {"family", spec().family},
      {"task", spec().task()},
      {"takes_images", model_->image_processor() != nullptr},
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
      {"fixed_state_bytes", costs_.fixed_state_bytes + (spec().audio ? kTranscriptionBytes : 0)},
      {"scratch_bytes", costs_.scratch_bytes},
      {"overhead_bytes", MemoryBudget::kAllowance + fixed_bytes() + placement_->held_bytes()},
      {"margin_bytes", (MemoryBudget::kAllowance + logit_bytes()) / 2},
      {"table_bytes", model_->file().section(Section::kSmall).size()},
      {"streamed_bytes", pager_.size()},
      {"resident_bytes", pager_.resident().size()},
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
  if (const std::optional<EmbeddingConfig>& embedding = spec().embedding; embedding && !kChatOnly) {
    description["fixed_state_bytes"] = costs_.fixed_state_bytes + bytes_to_embed(0);
    description["dimensions"] = spec().encoder()->result_width();
    description["pooling"] = kPoolingNames[static_cast<std::size_t>(embedding->pooling)];
    description["normalized"] = embedding->is_normalised;
    description["prompts"] = embedding->prompts;
  }
  if (model_->image_processor() != nullptr)
    description["encoded_tiles"] = image_encoder_.encoded_tiles();
  return description;
}

}  // namespace sedum
