// An open model: a mapped file, its graph and a back end. It serves any number of sessions, from
// any threads, which take turns a step at a time, and decode together.
#pragma once

#include <memory>
#include <optional>
#include <string>

#include "backends/backend.h"
#include "base/build.h"
#include "format/reader.h"
#include "format/settings.h"
#include "graph/weights.h"
#include "kernels/table.h"
#include "platform/memory_budget.h"
#include "platform/thread_pool.h"
#include "runtime/batcher.h"
#include "runtime/limits.h"
#include "runtime/placement.h"
#include "runtime/prefix_cache.h"
#include "runtime/turns.h"
#include "runtime/vision.h"
#include "text/chat_template.h"
#include "text/tokenizer.h"

namespace sedum {

// Turns running out of memory into an error, for callers that have state to put right.
template <typename Body>
Status catching(const Body& body) {
  try {
    return body();
  } catch (const std::bad_alloc&) {
    return Error{ErrorKind::kOutOfMemory, "out of memory"};
  }
}

struct ModelOptions {
  std::string backend;  // Empty means "auto".
  std::size_t threads = 0;
  std::string cache_folder;
};

class Model {
 public:
  // For an utterance in its several forms, from samples to logits.
  static constexpr std::size_t kTranscriptionBytes = 14 << 20;

  // `name` stands for the file in messages.
  static Result<std::shared_ptr<Model>> open(Mapping mapping, const std::string& name,
                                             ModelOptions options);

  const ModelFile& file() const { return file_; }
  const ModelSpec& spec() const { return graph_; }
  const Weights& weights() const { return weights_; }
  const Settings& settings() const { return settings_; }
  const Tokenizer& tokenizer() const { return *tokenizer_; }
  const std::optional<ChatTemplate>& chat_template() const { return chat_template_; }
  const Kernels& kernels() const { return *kernels_; }
  std::string backend_name() const { return std::string(placement_->current()->name()); }
  // The same, unless states may hold what an accelerator computed before it was given up.
  std::string arithmetic_name() const {
    return placement_->has_abandoned() ? "mixed" : backend_name();
  }
  std::size_t max_rows() const { return max_rows_; }
  std::unique_ptr<State> new_state() const { return placement_->current()->new_state(); }
  // Whether it went with an accelerator. Its owner then starts again from a new one.
  bool has_lost(const State& state) const {
    return state.is_on_device() && placement_->accelerator() == nullptr;
  }
  const Costs& costs() const { return costs_; }
  std::size_t threads() const { return pool_->active(); }
  // Null unless it takes images.
  const Vision* vision() const { return kChatOnly ? nullptr : vision_.get(); }
  Result<Vision::Features> see(const Image& image, const CacheScope& scope,
                               const std::atomic<bool>* cancelled) {
    return vision_->see(*this, image, scope, cancelled);
  }

  // These two are safe from any thread, and take effect within a stage.
  void set_paused(bool paused) { pause_.set(paused); }
  void set_threads(std::size_t threads) { pool_->set_active(threads); }

  PrefixCache& snapshots() { return snapshots_; }
  // What a conversation of this many tokens takes, and the longest that `bytes` would hold.
  std::size_t state_bytes(std::size_t length) const;
  std::size_t longest_within(std::size_t bytes) const;
  // The scratch that an embedding model needs for any texts of up to this many tokens.
  std::size_t bytes_to_embed(std::size_t longest) const;
  // Refuses if the memory ceiling has no room for `bytes` more.
  Status check_room(std::size_t bytes) const { return MemoryBudget::shared().check(bytes); }
  // The scratch that a step of the encoder would add to its state.
  std::size_t growth_to_encode(const Step& step) const {
    return placement_->current()->growth_to_encode(step);
  }
  // For a reply's logits. The model's own share has room for one reply at a time.
  Result<MemoryBudget::Claim> claim_for_reply();

  // It fails if the step's state is lost.
  Status run(Step step);
  // Runs a step that needs nothing of its state but scratch, and replaces that state if it is lost.
  Status encode(Step step, std::unique_ptr<State>& state);
  Status check_finite(std::span<const float> logits) const;
  Limits measure_limits();
  Json describe() const;

 private:
  explicit Model(ModelFile file);

  Status read_parts();
  Status start_base(const ModelOptions& options);
  Status place(const ModelOptions& options);
  void abandon_accelerator(const Error& cause);
  std::size_t logit_bytes() const;
  std::size_t fixed_bytes() const;
  std::size_t least_working_bytes() const;
  Status in_turn(std::size_t bytes, const std::function<Status()>& body);
  bool gave_numbers(const Step& step) const;
  Status run_in_turn(std::span<const Step> steps);
  Status run_on(Backend& backend, std::span<const Step> steps);
  void release_scratch();
  void shed();

  ModelFile file_;
  Pager pager_;
  ModelSpec graph_;
  Settings settings_;
  Weights weights_;
  std::optional<Tokenizer> tokenizer_;
  std::optional<ChatTemplate> chat_template_;
  std::unique_ptr<Vision> vision_;
  const Kernels* kernels_ = nullptr;
  std::unique_ptr<ThreadPool> pool_;
  std::optional<Placement> placement_;
  std::size_t max_rows_ = 0;  // That suit the CPU too.
  Pause pause_;
  Turns turns_;  // At the pool and the back end's scratch.
  Costs costs_;
  PrefixCache snapshots_;
  Batcher batcher_;
  Mapping batch_logits_;
  std::atomic<std::size_t> shared_steps_ = 0;
  std::atomic<std::size_t> replies_ = 0;
  std::atomic<bool> is_placed_ = false;
  std::atomic<bool> must_shed_ = false;
  std::unique_ptr<MemoryBudget::Client> tenant_;  // Last, since until it goes others may call shed().
};

}  // namespace sedum
