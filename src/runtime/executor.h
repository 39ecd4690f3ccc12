// Runs a Model's steps, for any number of sessions on any threads.
//
// It owns all that changes as a model runs: the back ends with their scratch, the prefix cache, and
// the model's share of the memory ceiling. It has no thread of its own. A caller runs its step on
// its own thread, with help from the process's thread pool, while it holds a fair lock; decoding
// steps that arrive together are batched into one pass over the weights.
#pragma once

#include <functional>
#include <memory>
#include <optional>
#include <string>

#include "backends/backend.h"
#include "kernels/table.h"
#include "platform/memory_budget.h"
#include "platform/reservation.h"
#include "platform/thread_pool.h"
#include "runtime/adapters.h"
#include "runtime/attachment_encoder.h"
#include "runtime/background.h"
#include "runtime/batcher.h"
#include "runtime/dispensable.h"
#include "runtime/fair_lock.h"
#include "runtime/model.h"
#include "runtime/placement.h"
#include "runtime/prefix_cache.h"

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

struct ExecutorOptions {
  std::string backend;  // Empty means "auto".
  std::size_t threads = 0;
  std::string cache_folder;  // For accelerators' benchmarks and compiled graphs. Optional.
};

// The two things that bound speed, measured on the spot: machines differ, and shared ones change
// from minute to minute.
struct HardwareLimits {
  double int8_macs_per_second;
  double bytes_per_second;
};

// Bandwidth is that of reading `weights`.
HardwareLimits measure_hardware_limits(const Kernels& kernels, ThreadPool& pool, Bytes weights);

class Executor {
 public:
  static Result<std::shared_ptr<Executor>> create(std::shared_ptr<const Model> model,
                                                  ExecutorOptions options);

  const Model& model() const { return *model_; }
  const Kernels& kernels() const { return *kernels_; }
  const Costs& costs() const { return costs_; }
  std::size_t max_rows() const { return max_rows_; }  // Of a decoder's step.
  // The same for a prompt's next step. It is fewer while replies are running, which share it.
  std::size_t prompt_rows() const;
  std::size_t threads() const { return pool_->active(); }
  std::string backend_name() const { return std::string(placement_->current()->name()); }
  // The same, unless states may hold what an accelerator computed before it was given up.
  std::string arithmetic_name() const {
    return placement_->has_abandoned() ? "mixed" : backend_name();
  }
  Json describe() const;

  PrefixCache& snapshots() { return snapshots_; }
  Adapters& adapters() { return adapters_; }
  // Reads a PEFT adapter. From then on the model runs on the CPU, since no accelerator has them.
  Status add_adapter(const std::string& name, const std::string& folder);
  // A smaller model or a draft head that drafts for this one, or null. Both are safe at any time.
  Status set_draft(std::shared_ptr<Executor> draft);
  std::shared_ptr<Executor> draft() const;
  Dispensable::List& drafters() { return drafters_; }
  BackgroundTasks& background_tasks() { return background_tasks_; }
  // Only for a model that takes images.
  AttachmentEncoder& attachment_encoder() { return attachment_encoder_; }
  const AttachmentEncoder& attachment_encoder() const { return attachment_encoder_; }

  // These two are safe from any thread, and take effect within a stage. A draft follows them.
  void set_paused(bool paused);
  void set_threads(std::size_t threads);
  bool is_paused() const { return pause_.is_on(); }

  // ---- Running ----

  std::unique_ptr<State> new_state() const { return placement_->current()->new_state(); }
  // One whose keys can be read. If an accelerator has states of its own, the CPU runs its steps.
  std::unique_ptr<State> new_host_state() const { return placement_->base().new_state(); }
  void read_keys(State& state, std::size_t cache, std::size_t head, std::span<float> out) const {
    placement_->base().read_keys(state, cache, head, out);
  }
  // Whether the state was on an accelerator that has since been given up.
  bool has_lost(const State& state) const {
    return state.is_on_device() && placement_->accelerator() == nullptr;
  }
  // It fails if the step's state is lost.
  Status run(Step step);
  // For a draft head, whose graph is run apart from the model's own. The back end is of the same
  // kind as the one that `beside` falls back on, so that it can read that one's states.
  Result<std::unique_ptr<Backend>> make_side_backend(const ModelGraphs& graphs,
                                                     const Weights& weights, std::size_t max_rows,
                                                     const Executor& beside);
  Status run_aside(Backend& backend, Step step);
  // The tokens' rows of the decoder's table, one after another.
  Result<std::vector<float>> read_embeddings(std::span<const Token> tokens,
                                             const std::atomic<bool>* cancelled);
  // Does `work`, which runs steps on `state`. If that state is lost with an accelerator, it is
  // replaced by an empty one on the CPU, and `work` is done again, from whatever the state had been
  // computed from.
  Status with_recovery(std::unique_ptr<State>& state,
                       const std::function<Status(bool is_state_new)>& work);
  // Refuses results that hold a NaN or an infinity, which come from damaged weights.
  Status check_finite(std::span<const float> results) const;
  // Each is a median, as the speeds held against it are, and uses all threads. Bandwidth is that of
  // reading the resident weights.
  HardwareLimits measure_limits();

  // ---- Memory ----

  // What a conversation of this many tokens takes, and the longest that `bytes` would hold.
  std::uint64_t state_bytes(std::size_t length) const;
  std::size_t longest_within(std::size_t bytes) const;
  // The most that a step would add to its state.
  std::size_t growth(const Step& step) const { return placement_->current()->growth(step); }
  // The scratch that an embedding model needs for any texts of up to this many tokens.
  std::size_t bytes_to_embed(std::size_t longest) const;
  // All that one transcription adds to a speech model: its buffers, the encoder's output, any
  // stream's history, and the KV cache for the longest text of an utterance.
  std::uint64_t bytes_to_transcribe() const;
  // For a reply's logits. The model's own share has room for one reply at a time.
  Result<SharedReservation> reserve_for_reply();
  std::size_t replies() const { return replies_; }

 private:
  explicit Executor(std::shared_ptr<const Model> model);

  const ModelSpec& spec() const { return model_->spec(); }
  Status start_base(const ExecutorOptions& options);
  Status place(const ExecutorOptions& options);
  void abandon_accelerator(const Error& cause);
  std::size_t logit_bytes() const;
  std::size_t fixed_bytes() const;
  std::uint64_t least_working_bytes() const;
  // These three are called with the lock held.
  Status run_locked(std::span<const Step> steps);
  Status run_on(Backend& backend, std::span<const Step> steps);
  Status with_room_for(std::size_t bytes, const std::function<Status()>& body);
  void release_scratch();
  void shed();

  std::shared_ptr<const Model> model_;
  Pager pager_;
  const Kernels* kernels_ = nullptr;
  std::unique_ptr<ThreadPool> pool_;
  std::optional<Placement> placement_;
  std::size_t max_rows_ = 0;  // That suit the CPU too.
  Costs costs_;
  Pause pause_;
  FairLock lock_;  // Guards the back ends' scratch.
  PrefixCache snapshots_;
  Adapters adapters_;
  std::shared_ptr<Executor> draft_;
  Dispensable::List drafters_;
  AttachmentEncoder attachment_encoder_{*this};
  Batcher batcher_;
  Mapping batch_logits_;
  std::atomic<std::size_t> batched_steps_ = 0;
  std::atomic<std::size_t> replies_ = 0;
  std::atomic<bool> is_placed_ = false;
  std::atomic<bool> must_shed_ = false;
  // It comes after those, since until it is destroyed other threads may call shed().
  std::unique_ptr<MemoryBudget::Client> budget_;
  BackgroundTasks background_tasks_;  // Last, since they run steps.
};

}  // namespace sedum
