// Pairing a model with one that drafts for it, and running a draft head.
#include <mutex>

#include "backends/cpu/cpu_backend.h"
#include "backends/host_rows.h"
#include "backends/reference/reference.h"
#include "runtime/draft_head_run.h"
#include "runtime/executor.h"

namespace sedum {
namespace {

// One for all models, so that two cannot be made each other's draft at the same moment.
std::mutex& pairing_mutex() {
  static auto& mutex = *new std::mutex;  // Never destroyed, since a reply may outlive `main`.
  return mutex;
}

// Members of a family often differ in a few control tokens, which only costs a few drafts.
bool share_tokens(const Tokenizer& first, const Tokenizer& second) {
  const std::size_t count = std::max(first.size(), second.size());
  std::size_t same = 0;
  for (Token token = 0; std::cmp_less(token, count); ++token)
    same += first.piece(token) == second.piece(token) ? 1 : 0;
  return same >= count - count / 20;
}

Status check_pair(const Model& model, const Model& draft) {
  for (const Model* each : {&model, &draft}) {
    if (each->spec().task() == "chat" || (each == &draft && draft.spec().is_draft_head())) continue;
    return fail(ErrorKind::kInvalidArgument, "drafting is for two chat models, and {} is not one",
                each->file().name());
  }
  if (draft.spec().is_draft_head()) SEDUM_TRY(DraftHeadRun::check_pair(model, draft));
  if (share_tokens(model.tokenizer(), draft.tokenizer())) return {};
  return fail(ErrorKind::kInvalidArgument,
              "{} cannot draft for {}, since their tokenizers differ; take a smaller model of the "
              "same family",
              draft.file().name(), model.file().name());
}

}  // namespace

Status Executor::set_draft(std::shared_ptr<Executor> draft) {
  if (draft) SEDUM_TRY(check_pair(model(), draft->model()));
  const std::lock_guard lock(pairing_mutex());
  if (draft.get() == this)
    return fail(ErrorKind::kInvalidArgument, "a model cannot be its own draft");
  if (draft && draft->draft_)
    return fail(ErrorKind::kInvalidArgument, "a draft model cannot have a draft of its own");
  if (draft_) {
    draft_->pause_.set(false);
    draft_->pool_->set_active(0);
  }
  if (draft) {
    draft->pause_.set(is_paused());
    draft->pool_->set_active(threads() < pool_->size() ? threads() : 0);
  }
  draft_.swap(draft);
  return {};
}

std::shared_ptr<Executor> Executor::draft() const {
  const std::lock_guard lock(pairing_mutex());
  return draft_;
}

Result<std::unique_ptr<Backend>> Executor::make_side_backend(const ModelGraphs& graphs,
                                                             const Weights& weights,
                                                             std::size_t max_rows,
                                                             const Executor& beside) {
  if (beside.placement_->base().name() == "reference")
    return make_reference_backend(graphs, weights);
  return make_cpu_backend(graphs, weights, *kernels_, *pool_,
                          {.max_rows = max_rows, .pager = &pager_});
}

Status Executor::run_aside(Backend& backend, Step step) {
  step.control.pause = &pause_;
  // The step's own reservation could push an accelerator out.
  if (const std::size_t growth = backend.growth(step)) SEDUM_TRY(Reservation::if_free(growth));
  const FairLock::Guard guard(lock_, step.control.cancelled);
  return guard.granted() ? run_on(backend, {&step, 1}) : may_go_on(step.control);
}

Result<std::vector<float>> Executor::read_embeddings(std::span<const Token> tokens,
                                                     const std::atomic<bool>* cancelled) {
  const Tensor& table =
      model_->weights().tensors[spec().decoder()->nodes[0].as<ops::TokenEmbedding>()->table];
  std::vector<std::uint8_t> fetched(HostRows::fetched_bytes(table));
  std::vector<float> padded(padded_width(table.columns));
  std::vector<float> rows;
  const FairLock::Guard guard(lock_, cancelled);
  if (!guard.granted()) return fail(ErrorKind::kCancelled, "cancelled");
  SEDUM_TRY(with_room_for(0, [&] {
    for (const Token token : tokens) {
      HostRows{*kernels_, &pager_, fetched.data()}.gather(table, token, padded.data());
      rows.insert(rows.end(), padded.data(), padded.data() + table.columns);
    }
    return check_weights_were_read(&pager_);
  }));
  return rows;
}

}  // namespace sedum
