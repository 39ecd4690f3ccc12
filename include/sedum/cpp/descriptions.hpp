// Descriptions of the device, models, stores and routers. Include sedum/results.hpp instead.
#pragma once

#include "sedum/cpp/json.hpp"

namespace sedum {
inline namespace v1 {

// ---- The device ----

struct MemoryInfo {
  std::uint64_t device_bytes = 0;   // All that the device, or the container, has.
  std::uint64_t ceiling_bytes = 0;  // Zero means none.
  std::uint64_t private_bytes = 0;  // Resident, and this process's own.
  std::uint64_t state_bytes = 0;    // The part of those that KV caches hold.
  std::uint64_t mapped_bytes = 0;   // Resident, and backed by files.
  std::uint64_t peak_bytes = 0;
  SEDUM_JSON_MEMBERS(device_bytes, ceiling_bytes, private_bytes, state_bytes, mapped_bytes,
                     peak_bytes)
};

// From describe_device().
struct DeviceInfo {
  std::string processor;
  std::string kernels;
  std::vector<std::string> available_kernels;
  std::size_t threads = 0;
  WithJson<MemoryInfo> memory;
  SEDUM_JSON_MEMBERS(processor, kernels, available_kernels, threads, memory)
};

// From Model::measure_limits().
struct DeviceLimits {
  double int8_macs_per_second = 0;
  double bytes_per_second = 0;
  SEDUM_JSON_MEMBERS(int8_macs_per_second, bytes_per_second)
};

// ---- Models ----

enum class Task { kOther, kChat, kSpeech, kEmbed, kDraft };
constexpr auto names_of(Task) { return std::array{"chat", "speech", "embed", "draft"}; }

// Multiply-adds. The `last_rows` figures are the parts that are done only where logits are wanted.
struct MacCounts {
  double body = 0;  // These two are for each token.
  double head = 0;
  double attention = 0;  // These two are for each pair of a query and a key.
  double window = 0;     // In layers with sliding-window attention.
  double last_rows_only = 0;
  double last_rows_attention = 0;
  double last_rows_window = 0;
  SEDUM_JSON_MEMBERS(body, head, attention, window, last_rows_only, last_rows_attention,
                     last_rows_window)
};

// Where one kind of work runs, such as "prefill" or "decode".
struct PlacementInfo {
  std::string backend;
  std::optional<std::string> note;
  std::optional<double> accepted_share;  // Of the graph, by an NPU's provider.
  SEDUM_JSON_MEMBERS(backend, note, accepted_share)
};

// Only the accelerator that is in use has more than a status.
struct AcceleratorInfo {
  std::string status;
  std::optional<std::string> device;
  std::optional<bool> emulated;
  std::optional<std::uint64_t> held_bytes;
  std::optional<std::uint64_t> copied_bytes;  // The part of those that is weights.
  SEDUM_JSON_MEMBERS(status, device, emulated, held_bytes, copied_bytes)
};

// Of a mixture of experts. Its cache is used only under a ceiling that has no room for them all.
struct ExpertInfo {
  std::size_t count = 0;   // In a layer.
  std::size_t chosen = 0;  // By a token.
  std::uint64_t bytes = 0;
  std::uint64_t cache_hits = 0;
  std::uint64_t cache_misses = 0;
  SEDUM_JSON_MEMBERS(count, chosen, bytes, cache_hits, cache_misses)
};

// From Model::describe(). The reference for the C ABI explains each key.
struct ModelInfo {
  Named<Task> task;
  std::string family;
  std::string quant;
  std::uint64_t parameters = 0;
  std::size_t layers = 0;
  std::size_t vocabulary_size = 0;
  std::size_t context_length = 0;
  bool takes_images = false;
  bool takes_sound = false;
  bool has_chat_template = false;
  bool has_draft_head = false;
  std::vector<Token> stop_tokens;
  Dictionary<double> sampling;
  std::optional<ExpertInfo> experts;
  std::vector<std::string> adapters;

  // What runs it now.
  std::string backend;
  std::string backend_reason;
  bool fell_back = false;
  std::string kernels;
  std::size_t threads = 0;
  Dictionary<PlacementInfo> placement;
  Dictionary<AcceleratorInfo> accelerators;
  std::uint64_t shared_steps = 0;

  // What it costs.
  std::uint64_t file_bytes = 0;
  std::uint64_t weight_bytes_per_token = 0;
  std::uint64_t state_bytes_per_token = 0;
  std::uint64_t fixed_state_bytes = 0;
  std::uint64_t scratch_bytes = 0;
  std::uint64_t table_bytes = 0;
  std::uint64_t streamed_bytes = 0;
  std::uint64_t overhead_bytes = 0;  // What a ceiling sets aside, besides weights and KV caches.
  std::uint64_t margin_bytes = 0;    // How much of that usually goes unused.
  MacCounts macs;
  std::size_t window = 0;

  // Only an embedding model has these.
  std::optional<std::size_t> dimensions;
  std::optional<std::string> pooling;
  std::optional<bool> normalized;
  std::optional<Dictionary<std::string>> prompts;

  SEDUM_JSON_MEMBERS(task, family, quant, parameters, layers, vocabulary_size, context_length,
                     takes_images, takes_sound, has_chat_template, has_draft_head, stop_tokens,
                     sampling, experts, adapters, backend, backend_reason, fell_back, kernels,
                     threads, placement, accelerators, shared_steps, file_bytes,
                     weight_bytes_per_token, state_bytes_per_token, fixed_state_bytes,
                     scratch_bytes, table_bytes, streamed_bytes, overhead_bytes, margin_bytes, macs,
                     window, dimensions, pooling, normalized, prompts)
};

// From Model::render().
struct RenderedPrompt {
  std::string text;
  std::vector<Token> tokens;
  std::uint64_t least_ceiling_bytes = 0;
  SEDUM_JSON_MEMBERS(text, tokens, least_ceiling_bytes)
};

// describe_catalogue() gives a vector of these.
struct CatalogueEntry {
  std::string name;
  std::string repository;
  Named<Task> task;
  std::optional<bool> takes_images;
  std::uint64_t parameters = 0;
  std::uint64_t file_bytes = 0;
  std::uint64_t memory_bytes = 0;
  bool fits = false;
  std::string licence;
  bool gated = false;
  bool run_on_real_weights = false;
  SEDUM_JSON_MEMBERS(name, repository, task, takes_images, parameters, file_bytes, memory_bytes,
                     fits, licence, gated, run_on_real_weights)
};

// Store::list() gives a vector of these.
struct StoredModel {
  std::string name;
  std::string quant;
  std::string path;
  std::uint64_t bytes = 0;
  bool complete = false;
  bool is_default = false;  // It is the precision that the name alone means.
  SEDUM_JSON_MEMBERS(name, quant, path, bytes, complete, is_default)
};

// ---- Routers ----

// How far a model's calibration has come.
struct CalibrationState {
  std::string model;   // Its identity.
  bool ready = false;  // Until it is, replies have no confidence.
  double progress = 0;
  std::optional<std::string> problem;  // What holds it up.
  SEDUM_JSON_MEMBERS(model, ready, progress, problem)
};

// From Router::describe().
struct RouterInfo {
  std::string host;
  std::string model;
  std::string speech_model;
  bool redacts = false;
  std::uint64_t used_tokens = 0;
  std::uint64_t budget_tokens = 0;
  std::optional<std::string> obstacle;  // What now keeps requests on the device.
  std::vector<CalibrationState> calibrations;
  SEDUM_JSON_MEMBERS(host, model, speech_model, redacts, used_tokens, budget_tokens, obstacle,
                     calibrations)
};

}  // namespace v1
}  // namespace sedum
