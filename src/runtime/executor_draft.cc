// Pairing a model with one that drafts for it.
#include <mutex>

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
    if (each->spec().task() == "chat") continue;
    return fail(ErrorKind::kInvalidArgument, "drafting is for two chat models, and {} is not one",
                each->file().name());
  }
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
  draft_.swap(draft);
  return {};
}

std::shared_ptr<Executor> Executor::draft() const {
  const std::lock_guard lock(pairing_mutex());
  return draft_;
}

}  // namespace sedum
