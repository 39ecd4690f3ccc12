#include "runtime/model.h"

#include <array>
#include <cmath>
#include <nlohmann/json.hpp>

#include "backends/cpu/cpu_backend.h"
#include "backends/reference/reference.h"
#include "kernels/select.h"
#include "models/families.h"
#include "runtime/transcription_bytes.h"

namespace sedum {

Model::Model(ModelFile file)
    : file_(std::move(file)),
      pager_(file_.mapping(), file_.section(Section::kStreamed)),
      batcher_(turns_, pause_, [this](std::span<const Step> steps) { return run_in_turn(steps); }) {
}

Result<std::shared_ptr<Model>> Model::open(Mapping mapping, const std::string& name,
                                           ModelOptions options) {
  SEDUM_ASSIGN(ModelFile file, ModelFile::open(std::move(mapping), name));
  std::shared_ptr<Model> model(new Model(std::move(file)));
  if (const Status read = model->read_parts(); !read.ok()) {
    return read.error().message.starts_with(name) ? read.error() : about(name, read.error());
  }
  if (options.backend.empty()) options.backend = "auto";
  SEDUM_TRY(model->start_base(options));
  model->tenant_ = std::make_unique<MemoryBudget::Client>(MemoryBudget::Client::Needs{
      model->pager_, model->fixed_bytes(), [open = model.get()] { open->shed(); },
      [open = model.get()] { return open->is_placed_ ? open->placement_->held_bytes() : 0; },
      [open = model.get()](const Error& cause) { open->abandon_accelerator(cause); }});
  SEDUM_TRY(MemoryBudget::shared().claim(model->least_working_bytes()));
  SEDUM_TRY(model->place(options));
  model->is_placed_ = true;
  return model;
}

Status Model::read_parts() {
  const auto required = [&](std::string_view name) -> Result<Bytes> {
    if (const auto blob = file_.blob(name)) return *blob;
    return fail(ErrorKind::kCorrupt, "it has no `{}`; convert it again", name);
  };
  SEDUM_ASSIGN(const Bytes config, required(kConfigEntry));
  SEDUM_ASSIGN(graph_, build_model_spec(text_of(config)));
  SEDUM_ASSIGN(const Bytes settings, required(kSettingsEntry));
  SEDUM_ASSIGN(settings_, Settings::parse(text_of(settings)));
  SEDUM_ASSIGN(const Bytes tables, required(kTokenizerEntry));
  SEDUM_ASSIGN(tokenizer_, Tokenizer::open(tables));
  if (const auto source = file_.blob(kTemplateEntry)) {
    SEDUM_ASSIGN(chat_template_, ChatTemplate::compile(text_of(*source)));
  }
  if (graph_.sight && !kChatOnly) {
    SEDUM_ASSIGN(vision_, Vision::create(graph_, text_of(config), *tokenizer_));
  }

  std::vector<CachePrecision> precisions;
  for (const std::string& name : settings_.caches) {
    SEDUM_ASSIGN(precisions.emplace_back(), cache_precision_named(name));
  }
  SEDUM_ASSIGN(weights_, bind_weights(graph_, file_, precisions));
  return {};
}

Status Model::start_base(const ModelOptions& options) {
  SEDUM_TRY(Placement::check_choice(options.backend));
  const bool reference = options.backend == "reference";
  if (reference && MemoryBudget::shared().ceiling() != 0) {
    return fail(ErrorKind::kUnsupported, "the reference back end cannot keep to a memory ceiling");
  }
  SEDUM_ASSIGN(kernels_, select_kernels());
  SEDUM_ASSIGN(pool_, ThreadPool::create(reference ? 1 : options.threads));
  if (reference) {
    placement_.emplace(make_reference_backend(graph_, weights_));
  } else {
    SEDUM_ASSIGN(std::unique_ptr<Backend> cpu,
                 make_cpu_backend(graph_, weights_, *kernels_, *pool_, {.pager = &pager_}));
    placement_.emplace(std::move(cpu));
  }
  costs_ = placement_->base().costs();
  max_rows_ = placement_->base().max_rows();
  return {};
}

Status Model::place(const ModelOptions& options) {
  const Turns::Turn turn(turns_, nullptr);
  const AcceleratorCache cache(options.cache_folder, file_.identity(),
                               formatted("{}, {} threads", kernels_->name, pool_->size()));
  SEDUM_TRY(
      placement_->choose(options.backend,
                         {graph_, weights_, file_.mapping(), placement_->base(), pool_->size(),
                          *kernels_, pager_, [this] { return file_.verify(); }},
                         cache));
  pager_.settle();
  const std::shared_ptr<Accelerator> accelerator = placement_->accelerator();
  if (accelerator == nullptr) return {};

  // A conversation must fit wherever it comes to run.
  const Costs own = accelerator->costs();
  const Costs base = costs_;
  costs_.state_bytes = std::max(base.state_bytes, own.state_bytes);
  costs_.fixed_state_bytes = std::max(base.fixed_state_bytes, own.fixed_state_bytes);
  if (const auto fits = MemoryBudget::shared().claim_if_free(state_bytes(1)); !fits.ok()) {
    costs_ = base;
    abandon_accelerator(fits.error());
    return {};
  }
  max_rows_ = std::min(max_rows_, accelerator->max_rows());
  return {};
}

void Model::abandon_accelerator(const Error& cause) {
  const bool loses_states = new_state()->is_on_device();
  placement_->abandon(cause);
  if (loses_states) snapshots_.clear();
}

// A reply holds a row of logits for each guess, and its sampler a few more.
std::size_t Model::logit_bytes() const {
  if (graph_.embedding) return 0;
  return (kFewRows + 2) * graph_.vocabulary_size() * sizeof(float);
}

std::size_t Model::fixed_bytes() const {
  return file_.section(Section::kSmall).size() + costs_.scratch_bytes + logit_bytes();
}

// What the smallest use of the model takes, so that a ceiling which opens it also runs it.
std::size_t Model::least_working_bytes() const {
  if (!kChatOnly && graph_.hearing) return transcription_bytes(*this);
  return state_bytes(1) + (!kChatOnly && graph_.embedding ? bytes_to_embed(0) : 0);
}

std::size_t Model::state_bytes(std::size_t length) const {
  return costs_.fixed_state_bytes + round_up(length, kBlockPositions) * costs_.state_bytes;
}

std::size_t Model::longest_within(std::size_t bytes) const {
  if (bytes < state_bytes(1)) return 0;
  if (costs_.state_bytes == 0) return graph_.context_length;
  return (bytes - costs_.fixed_state_bytes) / costs_.state_bytes / kBlockPositions *
         kBlockPositions;
}

std::size_t Model::bytes_to_embed(std::size_t longest) const {
  constexpr std::size_t kBundleRows = 256;  // Short texts are run together, up to about this many.
  constexpr std::size_t kOrdinaryRows = 512;
  const TextRows text{
      0, std::max(longest, std::clamp(graph_.context_length, kBundleRows, kOrdinaryRows))};
  const std::unique_ptr<State> state = placement_->base().new_state();
  return placement_->base().growth_to_encode(
      {.state = state.get(), .texts = {&text, 1}, .is_frugal = true});
}

void Model::release_scratch() {
  placement_->base().release_scratch();
  if (const auto accelerator = placement_->accelerator()) accelerator->release_scratch();
  batch_logits_ = {};
}

// A step that is running cannot lose its scratch, so it is told to let go of it when it ends.
void Model::shed() {
  static const std::atomic<bool> kWithoutWaiting = true;
  snapshots_.clear();
  if (vision_) vision_->forget();
  const Turns::Turn turn(turns_, &kWithoutWaiting);
  must_shed_ = !turn.granted();
  if (turn.granted()) release_scratch();
}

Status Model::in_turn(std::size_t bytes, const std::function<Status()>& body) {
  SEDUM_TRY(tenant_->enter(bytes));
  Status status = catching(body);
  tenant_->leave();
  if (must_shed_.exchange(false)) release_scratch();
  return status;
}

Result<MemoryBudget::Claim> Model::claim_for_reply() {
  const bool is_first = replies_++ == 0;
  const MemoryBudget::Claim counted(this, [](Model* model) { --model->replies_; });
  SEDUM_ASSIGN(const MemoryBudget::Claim room,
               MemoryBudget::shared().claim(is_first ? 0 : logit_bytes()));
  return MemoryBudget::Claim(
      std::make_shared<std::array<MemoryBudget::Claim, 2>>(std::array{counted, room}));
}

bool Model::gave_numbers(const Step& step) const {
  if (step.features == nullptr)
    return check_finite({step.logits, step.logit_rows * graph_.vocabulary_size()}).ok();
  const std::size_t rows =
      step.texts.empty() ? graph_.rows_for_frames(step.frames.size()) : step.texts.size();
  return check_finite({step.features, rows * graph_.feature_width()}).ok();
}

// Steps whose states are lost are left out, and run() fails them.
Status Model::run_in_turn(std::span<const Step> steps) {
  if (const std::shared_ptr<Accelerator> accelerator = placement_->accelerator()) {
    Status status = run_on(*accelerator, steps);
    if (status.ok() &&
        !std::ranges::all_of(steps, [&](const Step& step) { return gave_numbers(step); }))
      status = fail(ErrorKind::kInternal, "its results were not numbers");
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

Status Model::run_on(Backend& backend, std::span<const Step> steps) {
  return catching([&]() -> Status {
    const auto measure_growth = [&] {
      std::size_t bytes = 0;
      for (const Step& step : steps)
        bytes += step.encodes()
                     ? backend.growth_to_encode(step)
                     : step.state->growth(step.position, step.position + step.tokens.size());
      return bytes;
    };
    std::size_t growth = measure_growth();
    // Or the accelerator would be given up, since a model cannot shed scratch in its own turn.
    if (&backend != &placement_->base() && !MemoryBudget::shared().has_spare(growth)) {
      backend.release_scratch();
      growth = measure_growth();
    }
    // Trying to make room drops the snapshots, and then there may be less to copy.
    if (!check_room(growth).ok()) {
      batch_logits_ = {};
      growth = measure_growth();
    }
    if (steps.size() == 1) return in_turn(growth, [&] { return backend.run(steps[0]); });

    std::size_t room = 0;
    for (const Step& step : steps)
      room += step.tokens.size() * graph_.vocabulary_size() * sizeof(float);
    if (room > batch_logits_.bytes().size()) batch_logits_ = {};
    return in_turn(growth + (batch_logits_.bytes().empty() ? room : 0), [&]() -> Status {
      if (batch_logits_.bytes().empty()) {
        SEDUM_ASSIGN(batch_logits_, Mapping::committed(room));
      }
      shared_steps_ += steps.size();
      return backend.run_together(steps, reinterpret_cast<float*>(batch_logits_.data()));
    });
  });
}

Status Model::run(Step step) {
  step.pause = &pause_;
  if (!step.texts.empty() && !step.state->is_on_device())
    step.is_frugal = !MemoryBudget::shared().has_spare(placement_->base().growth_to_encode(step));
  // Under a tight ceiling a batch would only be tried in vain.
  const std::size_t batch_bytes =
      Batcher::kMaxRows * graph_.vocabulary_size() * sizeof(float) + state_bytes(1);
  const bool decodes = !step.encodes() && step.tokens.size() <= kFewRows && step.logit_rows > 0;
  if (decodes && placement_->base().name() != "reference" &&
      MemoryBudget::shared().has_spare(batch_bytes)) {
    SEDUM_TRY(batcher_.run(step));
  } else {
    const Turns::Turn turn(turns_, step.cancelled);
    SEDUM_TRY(turn.granted() ? run_in_turn({&step, 1}) : may_go_on(step));
  }
  if (!has_lost(*step.state)) return {};
  return fail(ErrorKind::kInternal, "the state was lost with its accelerator");
}

Status Model::encode(Step step, std::unique_ptr<State>& state) {
  step.state = state.get();
  if (Status status = run(step); !has_lost(*state)) return status;
  state = new_state();
  step.state = state.get();
  return run(step);
}

Status Model::check_finite(std::span<const float> logits) const {
  if (std::isfinite(kernels_->sum_squares(logits.data(), logits.size()))) return {};
  return fail(ErrorKind::kCorrupt,
              "{} gave {} that are not numbers; check it with `sedum info --verify`", file_.name(),
              graph_.embedding ? "vectors" : "logits");
}

Limits Model::measure_limits() {
  const Turns::Turn turn(turns_, nullptr);
  pause_.wait_out(nullptr);
  return sedum::measure_limits(*kernels_, *pool_, pager_.resident());
}

Json Model::describe() const {
  const Costs& costs = costs_;
  Json description{
      {"family", graph_.family},
      {"task", graph_.task()},
      {"takes_images", vision() != nullptr},
      {"quant", settings_.quant},
      {"format_version", file_.version()},
      {"parameters", graph_.parameters()},
      {"vocabulary_size", graph_.vocabulary_size()},
      {"context_length", graph_.context_length},
      {"layers", graph_.layers},
      {"cache_precisions", settings_.caches},
      {"file_bytes", file_.size()},
      {"weight_bytes_per_token", costs.weight_bytes},
      {"state_bytes_per_token", costs.state_bytes},
      {"fixed_state_bytes", costs.fixed_state_bytes + (graph_.hearing ? kTranscriptionBytes : 0)},
      {"scratch_bytes", costs.scratch_bytes},
      {"overhead_bytes", MemoryBudget::kAllowance + fixed_bytes() + placement_->held_bytes()},
      {"margin_bytes", (MemoryBudget::kAllowance + logit_bytes()) / 2},
      {"table_bytes", file_.section(Section::kSmall).size()},
      {"streamed_bytes", pager_.size()},
      {"resident_bytes", pager_.resident().size()},
      {"shared_steps", shared_steps_.load()},
      {"macs",
       {{"body", costs.body_macs},
        {"head", costs.head_macs},
        {"attention", costs.attention_macs},
        {"last_rows_only", costs.last_rows_macs},
        {"last_rows_attention", costs.last_rows_attention_macs},
        {"window", costs.window_macs},
        {"last_rows_window", costs.last_rows_window_macs}}},
      {"window", costs.window},
      {"has_chat_template", chat_template_.has_value()},
      {"stop_tokens", settings_.stop_tokens},
      {"sampling", settings_.sampling.to_json()},
      {"kernels", kernels_->name},
      {"threads", pool_->active()}};
  placement_->describe(graph_, description);
  if (const std::optional<Embedding>& embedding = graph_.embedding; embedding && !kChatOnly) {
    description["fixed_state_bytes"] = costs.fixed_state_bytes + bytes_to_embed(0);
    description["dimensions"] = graph_.feature_width();
    description["pooling"] = kPoolingNames[static_cast<std::size_t>(embedding->pooling)];
    description["normalized"] = embedding->is_normalised;
    description["prompts"] = embedding->prompts;
  }
  if (vision() != nullptr) description["encoded_tiles"] = vision_->encoded_tiles();
  return description;
}

}  // namespace sedum
