#include "runtime/executor.h"

#include <cmath>

#include "backends/cpu/cpu_backend.h"
#include "backends/reference/reference.h"
#include "kernels/select.h"
#include "platform/thread.h"

namespace sedum {

Executor::Executor(std::shared_ptr<const Model> model)
    : model_(std::move(model)),
      pager_(model_->file().mapping(), model_->file().section(Section::kStreamed),
             model_->file().section(Section::kExperts)),
      batcher_(lock_, pause_, [this](std::span<const Step> steps) { return run_locked(steps); }) {}

Result<std::shared_ptr<Executor>> Executor::create(std::shared_ptr<const Model> model,
                                                   ExecutorOptions options) {
  std::shared_ptr<Executor> executor(new Executor(std::move(model)));
  Executor* self = executor.get();
  if (options.backend.empty()) options.backend = "auto";
  SEDUM_TRY(self->start_base(options));
  if (self->spec().is_draft_head()) options.backend = self->placement_->base().name();
  self->budget_ = std::make_unique<MemoryBudget::Client>(MemoryBudget::Client::Needs{
      .pager = self->pager_,
      .fixed_bytes = self->fixed_bytes(),
      .shed = [self] { self->shed(); },
      .stop_drafting = [self] { self->drafters_.free_all(); },
      .accelerator_bytes = [self] { return self->is_placed_ ? self->placement_->held_bytes() : 0; },
      .leave_accelerator = [self](const Error& cause) { self->abandon_accelerator(cause); }});
  SEDUM_TRY(MemoryBudget::shared().make_room(self->least_working_bytes()));
  SEDUM_TRY(self->place(options));
  self->is_placed_ = true;
  return executor;
}

Status Executor::start_base(const ExecutorOptions& options) {
  SEDUM_TRY(Placement::check_choice(options.backend));
  const bool reference = options.backend == "reference";
  if (reference && (kIsWeb || MemoryBudget::shared().ceiling() != 0)) {
    return fail(ErrorKind::kUnsupported, "the reference back end cannot keep to a memory ceiling");
  }
  SEDUM_ASSIGN(kernels_, select_kernels());
  SEDUM_ASSIGN(pool_, ThreadPool::create(reference ? 1 : options.threads));
  if (reference) {
    placement_.emplace(make_reference_backend(spec(), model_->weights()));
  } else {
    SEDUM_ASSIGN(
        std::unique_ptr<Backend> cpu,
        make_cpu_backend(spec(), model_->weights(), *kernels_, *pool_, {.pager = &pager_}));
    placement_.emplace(std::move(cpu));
  }
  costs_ = placement_->base().costs();
  if (spec().is_draft_head()) costs_.scratch_bytes = 0;  // Each reply has a back end for it.
  max_rows_ = placement_->base().max_rows();
  return {};
}

Status Executor::place(const ExecutorOptions& options) {
  const FairLock::Guard guard(lock_, nullptr);
  const AcceleratorCache cache(options.cache_folder, model_->file().identity(),
                               formatted("{}, {} threads", kernels_->name, pool_->size()));
  SEDUM_TRY(
      placement_->choose(options.backend,
                         {spec(), model_->weights(), model_->file().mapping(), placement_->base(),
                          *kernels_, pager_, [this] { return model_->file().verify(); }},
                         cache));
  pager_.settle();
  const std::shared_ptr<Accelerator> accelerator = placement_->accelerator();
  if (accelerator == nullptr) return {};

  // A conversation must fit wherever it comes to run.
  const Costs own = accelerator->costs();
  const Costs base = costs_;
  costs_.state_bytes = std::max(base.state_bytes, own.state_bytes);
  costs_.fixed_state_bytes = std::max(base.fixed_state_bytes, own.fixed_state_bytes);
  if (const auto fits = Reservation::if_free(state_bytes(1)); !fits.ok()) {
    costs_ = base;
    abandon_accelerator(fits.error());
    return {};
  }
  max_rows_ = std::min(max_rows_, accelerator->max_rows());
  return {};
}

void Executor::abandon_accelerator(const Error& cause) {
  const bool loses_states = new_state()->is_on_device();
  placement_->abandon(cause);
  if (loses_states) snapshots_.clear();
}

Status Executor::add_adapter(const std::string& name, const std::string& folder) {
  SEDUM_TRY(Adapters::check_name(name));
  if (spec().task() != "chat") {
    return fail(
        ErrorKind::kUnsupported,
        "only a chat model takes adapters as it runs; merge it with `sedum convert --lora`");
  }
  SEDUM_ASSIGN(const Adapter source, Adapter::open(folder));
  SEDUM_ASSIGN(EncodedAdapter adapter,
               encode_adapter(source, spec(), model_->weights(), placement_->base().max_rows(),
                              {*kernels_, *pool_}));
  if (placement_->accelerator() != nullptr)
    abandon_accelerator(fail(ErrorKind::kUnsupported, "it does not implement LoRA adapters"));
  adapters_.add(name, std::make_shared<const EncodedAdapter>(std::move(adapter)));
  return {};
}

void Executor::set_paused(bool paused) {
  pause_.set(paused);
  if (const std::shared_ptr<Executor> own = draft()) own->set_paused(paused);
}

void Executor::set_threads(std::size_t threads) {
  pool_->set_active(threads);
  if (const std::shared_ptr<Executor> own = draft()) own->set_threads(threads);
}

// An accelerator runs a batch's steps one after another, and is slow on small ones.
std::size_t Executor::prompt_rows() const {
  if (replies_ < 2 || placement_->accelerator() != nullptr) return max_rows_;
  return batcher_.prompt_rows().value_or(max_rows_);
}

// A reply holds a row of logits for each draft token, and its sampler a few more.
std::size_t Executor::logit_bytes() const {
  if (spec().embedding || spec().is_draft_head()) return 0;
  return (kMaxGemvRows + 2) * spec().vocabulary_size * sizeof(float);
}

std::size_t Executor::fixed_bytes() const {
  return model_->file().section(Section::kSmall).size() + costs_.scratch_bytes + logit_bytes();
}

// What the smallest use of the model takes, so that a ceiling which opens it also runs it.
std::uint64_t Executor::least_working_bytes() const {
  if (kHasSpeech && spec().audio) return bytes_to_transcribe();
  return state_bytes(1) + (kHasEmbeddings && spec().embedding ? bytes_to_embed(0) : 0);
}

std::uint64_t Executor::state_bytes(std::size_t length) const {
  return costs_.fixed_state_bytes + round_up_64(length, kBlockPositions) * costs_.state_bytes;
}

std::size_t Executor::longest_within(std::size_t bytes) const {
  if (bytes < state_bytes(1)) return 0;
  if (costs_.state_bytes == 0) return spec().context_length;
  return saturated_size(bytes - costs_.fixed_state_bytes) / costs_.state_bytes / kBlockPositions *
         kBlockPositions;
}

std::size_t Executor::bytes_to_embed(std::size_t longest) const {
  constexpr std::size_t kBundleRows = 256;  // Short texts are run together, up to about this many.
  constexpr std::size_t kOrdinaryRows = 512;
  const Sequence text{
      0, std::max(longest, std::clamp(spec().context_length, kBundleRows, kOrdinaryRows))};
  const std::unique_ptr<State> state = placement_->base().new_state();
  return placement_->base().growth({.graph = spec().encoder(),
                                    .state = state.get(),
                                    .input = {.sequences = {&text, 1}},
                                    .control = {.is_frugal = true}});
}

std::uint64_t Executor::bytes_to_transcribe() const {
  return spec().transcription_bytes() + state_bytes(spec().context_length);
}

void Executor::release_scratch() {
  placement_->base().release_scratch();
  if (const auto accelerator = placement_->accelerator()) accelerator->release_scratch();
  batch_logits_ = {};
}

// A step that is running cannot lose its scratch, so it is told to let go of it when it ends.
void Executor::shed() {
  static const std::atomic<bool> kWithoutWaiting = true;
  snapshots_.clear();
  attachment_encoder_.clear_cache();
  const FairLock::Guard guard(lock_, &kWithoutWaiting);
  must_shed_ = !guard.granted();
  if (guard.granted()) release_scratch();
}

Status Executor::with_room_for(std::size_t bytes, const std::function<Status()>& body) {
  SEDUM_TRY(budget_->enter(bytes));
  Status status = catching([&] {
    pager_.begin_step();
    return body();
  });
  budget_->leave();
  if (must_shed_.exchange(false)) release_scratch();
  return status;
}

Result<SharedReservation> Executor::reserve_for_reply() {
  BackgroundTask::note_activity();
  const bool is_first = replies_++ == 0;
  const auto end_reply = [this](Reservation* room) {
    delete room;
    --replies_;
  };
  const std::shared_ptr<Reservation> room(new Reservation, end_reply);
  SEDUM_TRY(room->grow_to(is_first ? 0 : logit_bytes()));
  return SharedReservation(room);
}

// Steps whose states are lost are left out, and run() fails them.
Status Executor::run_locked(std::span<const Step> steps) {
  if (const std::shared_ptr<Accelerator> accelerator = placement_->accelerator()) {
    const auto is_foreign = [&](const Step& step) {
      return accelerator->has_own_states() && !step.state->is_on_device();
    };
    if (std::ranges::any_of(steps, is_foreign)) {
      for (const Step& step : steps)
        SEDUM_TRY(is_foreign(step) ? run_on(placement_->base(), {&step, 1})
                                   : run_locked({&step, 1}));
      return {};
    }
    Status status = run_on(*accelerator, steps);
    const auto gave_numbers = [&](const Step& step) {
      return check_finite({step.output.values, step.output.rows * step.graph->result_width()}).ok();
    };
    if (status.ok() && !std::ranges::all_of(steps, gave_numbers))
      status = fail(ErrorKind::kInternal, "its {} gave results that were not numbers",
                    steps[0].graph->name);
    if (status.ok() || status.error().kind == ErrorKind::kCancelled) return status;
    abandon_accelerator(status.error());
  }
  const auto is_lost = [](const Step& step) { return step.state->is_on_device(); };
  if (std::ranges::none_of(steps, is_lost)) return run_on(placement_->base(), steps);
  for (const Step& step : steps) {
    if (!is_lost(step)) SEDUM_TRY(run_on(placement_->base(), {&step, 1}));
  }
  return {};
}

Status Executor::run_on(Backend& backend, std::span<const Step> steps) {
  return catching([&]() -> Status {
    const auto measure_growth = [&] {
      std::size_t bytes = 0;
      for (const Step& step : steps) bytes += backend.growth(step);
      return bytes;
    };
    std::size_t growth = measure_growth();
    // Or the accelerator would be given up, since a model cannot shed scratch while it holds its
    // own lock.
    if (&backend != &placement_->base() && !MemoryBudget::shared().has_spare(growth)) {
      backend.release_scratch();
      growth = measure_growth();
    }
    // Trying to make room drops the snapshots, and then there may be less to copy.
    if (!MemoryBudget::shared().check(growth).ok()) {
      batch_logits_ = {};
      growth = measure_growth();
    }
    if (steps.size() == 1) return with_room_for(growth, [&] { return backend.run(steps[0]); });

    const std::size_t room = logit_rows_together(steps) * spec().vocabulary_size * sizeof(float);
    if (room > batch_logits_.bytes().size()) batch_logits_ = {};
    return with_room_for(growth + (batch_logits_.bytes().empty() ? room : 0), [&]() -> Status {
      if (batch_logits_.bytes().empty()) {
        SEDUM_ASSIGN(batch_logits_, Mapping::committed(room));
      }
      batched_steps_ += steps.size();
      return backend.run_together(steps, reinterpret_cast<float*>(batch_logits_.data()));
    });
  });
}

Status Executor::run(Step step) {
  BackgroundTask::note_activity();
  step.control.pause = &pause_;
  if (step.control.cancelled == nullptr) step.control.cancelled = CancellationScope::current();
  if (!step.input.sequences.empty() && !step.state->is_on_device())
    step.control.is_frugal = !MemoryBudget::shared().has_spare(placement_->base().growth(step));
  // Under a tight ceiling a batch would only be tried in vain.
  const std::uint64_t batch_bytes =
      Batcher::kMaxRows * spec().vocabulary_size * sizeof(float) + state_bytes(1);
  const bool is_beside_replies = Batcher::can_carry(step) && prompt_rows() < max_rows_;
  if ((Batcher::decodes(step) || is_beside_replies) && placement_->base().name() != "reference" &&
      MemoryBudget::shared().has_spare(batch_bytes)) {
    SEDUM_TRY(batcher_.run(step));
  } else {
    const FairLock::Guard guard(lock_, step.control.cancelled);
    SEDUM_TRY(guard.granted() ? run_locked({&step, 1}) : may_go_on(step.control));
  }
  if (!has_lost(*step.state)) return {};
  return fail(ErrorKind::kInternal, "the state was lost with its accelerator");
}

Status Executor::with_recovery(std::unique_ptr<State>& state,
                               const std::function<Status(bool is_state_new)>& work) {
  if (Status status = work(/*is_state_new=*/false); status.ok() || !has_lost(*state)) return status;
  state = new_state();
  return work(/*is_state_new=*/true);
}

Status Executor::check_finite(std::span<const float> results) const {
  if (std::isfinite(kernels_->sum_squares(results.data(), results.size()))) return {};
  return fail(ErrorKind::kCorrupt,
              "{} gave {} that are not numbers; check it with `sedum info --verify`",
              model_->file().name(), spec().embedding ? "vectors" : "logits");
}

}  // namespace sedum
