#include "runtime/draft_head_run.h"

#include <algorithm>
#include <cmath>

namespace sedum {
namespace {

// If more tokens go by without a prediction, the earlier ones are left out of its cache.
constexpr std::size_t kMostRows = 2 * kMaxGemvRows;
// It then starts afresh, which bounds both its time and its memory.
constexpr std::size_t kMostPositions = 2048;

// The model's last cache of the kind that the head was trained on.
std::optional<std::size_t> cache_like(const KvCacheSpec& wanted, const ModelSpec& model) {
  for (std::size_t index = model.kv_caches.size(); index-- > 0;) {
    const KvCacheSpec& cache = model.kv_caches[index];
    if (cache.is_transient || cache.window != wanted.window) continue;
    if (cache.heads == wanted.heads && cache.head_dim == wanted.head_dim) return index;
    break;
  }
  return std::nullopt;
}

void normalise(const Kernels& kernels, const Weights& weights, const ops::Norm& norm, float* row) {
  const float mean_square = kernels.sum_squares(row, norm.group) / static_cast<float>(norm.group);
  kernels.scale(row, 1 / std::sqrt(mean_square + norm.epsilon), weights.vector(norm.weight),
                norm.group, row);
}

const ops::Norm& last_norm(const Graph& decoder) {
  return *decoder.nodes[decoder.nodes.back().matmul()->input].as<ops::Norm>();
}

}  // namespace

Status DraftHeadRun::check_pair(const Model& model, const Model& head) {
  const ModelSpec& spec = model.spec();
  const DraftHeadConfig& config = *head.spec().draft_head;
  const auto is_there = [&](const KvCacheSpec& cache) {
    return cache_like(cache, spec).has_value();
  };
  if (spec.family.starts_with("gemma4") && spec.hidden_size() == config.model_width &&
      spec.vocabulary_size == head.spec().vocabulary_size &&
      std::ranges::all_of(config.kv_caches, is_there)) {
    return {};
  }
  return fail(ErrorKind::kInvalidArgument,
              "{} is the draft head of another model than {}; it needs a Gemma 4 of width {}, with "
              "its vocabulary, attention heads and sliding window",
              head.file().name(), model.file().name(), config.model_width);
}

HiddenStates DraftHeadRun::hidden_states_for(std::size_t rows) {
  residuals_.resize(rows * config().model_width);
  return {.layers = {&last_layer_, 1}, .values = residuals_.data(), .rows = rows};
}

void DraftHeadRun::add(std::size_t row, Token token) {
  if (unread_.size() == (borrows_caches() ? 1 : kMostRows)) unread_.erase(unread_.begin());
  const std::span residual =
      std::span(residuals_).subspan(row * config().model_width, config().model_width);
  Input& input = unread_.emplace_back(Input{token, {residual.begin(), residual.end()}});
  const Model& model = session_.model();
  normalise(owner_.kernels(), model.weights(), last_norm(*model.spec().decoder()),
            input.hidden.data());
}

bool DraftHeadRun::can_predict() const {
  if (unread_.empty() || owner_.is_paused()) return false;
  return !borrows_caches() ||
         (!session_.state().is_on_device() && session_.computed() == session_.length());
}

void DraftHeadRun::close() {
  unread_ = {};
  length_ = 0;
  state_.reset();
  backend_.reset();
  room_ = {};
}

Status DraftHeadRun::open() {
  const Model& model = session_.model();
  const ModelSpec& own = owner_.model().spec();
  graphs_ = {.graphs = {config().graph},
             .kv_caches = borrows_caches() ? model.spec().kv_caches : config().kv_caches,
             .rope_tables = own.rope_tables,
             .vocabulary_size = own.vocabulary_size,
             .context_length = own.context_length};
  weights_ = {owner_.model().weights().tensors, model.weights().kv_caches};
  if (borrows_caches()) {
    for (Node& node : graphs_.graphs[0].nodes) {
      if (auto* attention = std::get_if<ops::Attention>(&node.op))
        attention->cache = *cache_like(config().kv_caches[attention->cache], model.spec());
    }
  } else {
    weights_.kv_caches.assign(graphs_.kv_caches.size(), {CachePrecision::kF32});
  }
  SEDUM_ASSIGN(backend_,
               owner_.make_side_backend(graphs_, weights_, kMostRows, session_.executor()));
  state_ = backend_->new_state();
  own_hidden_.resize(config().model_width);
  // Its rows of input are held twice, and its caller has a row of logits.
  const std::size_t floats = 3 * kMostRows * config().model_width + own.vocabulary_size;
  SEDUM_ASSIGN(room_,
               Reservation::if_free(backend_->costs().scratch_bytes + floats * sizeof(float)));
  return {};
}

Status DraftHeadRun::run(std::span<const Input> inputs, std::size_t position,
                         std::span<float> logits, const std::atomic<bool>* cancelled) {
  const Kernels& kernels = owner_.kernels();
  const std::size_t width = config().model_width;
  std::vector<Token> tokens;
  for (const Input& input : inputs) tokens.push_back(input.token);
  SEDUM_ASSIGN(const std::vector<float> embeddings,
               session_.executor().read_embeddings(tokens, cancelled));
  std::vector<float> values(inputs.size() * 2 * width);
  std::vector<const float*> rows;
  for (const Input& input : inputs) {
    float* embedding = &values[rows.size() * 2 * width];
    float* hidden = embedding + width;
    kernels.scale(&embeddings[rows.size() * width], config().embedding_scale, nullptr, width,
                  embedding);
    std::ranges::copy(input.hidden, hidden);
    if (config().embedding_norm) normalise(kernels, weights_, *config().embedding_norm, embedding);
    if (config().hidden_norm) normalise(kernels, weights_, *config().hidden_norm, hidden);
    rows.push_back(embedding);
  }

  const std::vector<Token> placeholders(inputs.size(), -1);
  const std::size_t layer = 0;
  Step step{
      .graph = graphs_.decoder(),
      .state = state_.get(),
      .input = {.tokens = placeholders, .position = position, .injected_rows = rows.data()},
      .output = {.rows = 1, .values = logits.data(), .hidden = {{&layer, 1}, own_hidden_.data()}},
      .control = {.cancelled = cancelled}};
  // Each guess stands where the session's next token will, and sees what its last one did.
  const Coordinates next{session_.length(), session_.length(), session_.length()};
  if (borrows_caches()) {
    step.state = &session_.state();
    step.input.position = session_.length() - 1;
    step.input.coordinates = &next;
  }
  SEDUM_TRY(owner_.run_aside(*backend_, step));
  return owner_.check_finite(logits);
}

Status DraftHeadRun::predict(std::span<float> logits, const std::atomic<bool>* cancelled) {
  if (!backend_) SEDUM_TRY(open());
  if (length_ + unread_.size() > kMostPositions) length_ = 0;
  state_->truncate(length_);
  SEDUM_TRY(run(unread_, length_, logits, cancelled));
  length_ += unread_.size();
  guesses_ = 0;
  unread_.clear();
  return {};
}

Status DraftHeadRun::extend(Token guess, std::span<float> logits,
                            const std::atomic<bool>* cancelled) {
  const Input input{guess, own_hidden_};
  return run({&input, 1}, length_ + guesses_++, logits, cancelled);
}

}  // namespace sedum
