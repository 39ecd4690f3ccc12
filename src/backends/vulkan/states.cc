#include "backends/vulkan/states.h"

namespace sedum::vulkan {

std::size_t DeviceState::reach(std::size_t length) const {
  if (recurrences) length = recurrences->reach(length);
  const bool has_all = std::ranges::all_of(chains, [&](const Chain& chain) {
    return chain.first->first_visible(length) >= chain.dropped * kBlockKeys;
  });
  return has_all ? length : 0;
}

std::size_t DeviceState::truncate(std::size_t length) {
  length = reach(length);
  if (recurrences) recurrences->truncate(length);
  for (Chain& chain : chains) {
    if (!chain.first->is_bidirectional) chain.drop_from(divide_up(length, kBlockKeys));
  }
  return length;
}

std::unique_ptr<State> DeviceState::share() const {
  auto copy = std::make_unique<DeviceState>(*this);
  if (recurrences) copy->recurrences = recurrences->share();
  return copy;
}

States::States(const AcceleratorContext& context, const Device& device, Queue& queue)
    : model_(context.model), recurrences_(device, queue) {
  for (const std::size_t floats : model_.recurrent_states)
    recurrences_.add_lane(floats * sizeof(float));
  if (!model_.recurrent_states.empty()) blank_.recurrences.emplace();

  for (std::size_t index = 0; index < model_.kv_caches.size(); ++index) {
    const KvCacheSpec& spec = model_.kv_caches[index];
    CacheLayer& layer = layers_.emplace_back();
    const CacheEncoding encoding = encoding_of(
        spec.is_transient ? CachePrecision::kF32 : context.weights.kv_caches[index].precision);
    // Four elements, in words of four bytes. Values are as wide as keys here, even for k8v4.
    layer.quad_words = count(encoding.key_bits / 8);
    layer.uses_hadamard = encoding.uses_hadamard;
    layer.quads = count(divide_up(spec.head_dim, 4));
    layer.slot_bytes =
        spec.heads * kBlockKeys * (1 + layer.quads * layer.quad_words) * sizeof(Count);
    if (spec.is_transient || (spec.is_bidirectional && !spec.is_shared)) continue;

    const auto is_alike = [&](const DeviceState::Chain& chain) {
      return chain.first->window == spec.window &&
             chain.first->is_bidirectional == spec.is_bidirectional;
    };
    layer.chain = std::ranges::find_if(blank_.chains, is_alike) - blank_.chains.begin();
    if (layer.chain == pools_.size()) {
      blank_.chains.push_back({{}, &spec});
      pools_.emplace_back(device, queue);
    }
    layer.key_lane = pools_[*layer.chain].add_lane(layer.slot_bytes);
    pools_[*layer.chain].add_lane(layer.slot_bytes);
  }
}

Status States::reserve_chain(const Step& step, std::size_t index) {
  DeviceState& state = state_of(step);
  DeviceState::Chain& chain = state.chains[index];
  SlotPool& pool = pools_[index];
  if (step.encodes()) {
    chain.drop_from(0);
  } else {
    chain.drop_before(chain.first->first_visible(step.input.position) / kBlockKeys);
    if (step.input.position % kBlockKeys != 0 && is_shared(chain.blocks.back())) {
      SEDUM_ASSIGN(chain.blocks.back(), pool.copy_of(chain.blocks.back()));
    }
  }
  const std::size_t end =
      step.encodes() ? state.encoder_rows : step.input.position + step.input.tokens.size();
  SEDUM_ASSIGN(const std::vector<Slot> fresh, pool.take(divide_up(end, kBlockKeys) - chain.end()));
  chain.blocks.insert(chain.blocks.end(), fresh.begin(), fresh.end());
  return {};
}

Status States::reserve(const Step& step) {
  DeviceState& state = state_of(step);
  if (step.graph->input.kind == InputKind::kSequence) state.encoder_rows = step.rows();
  for (std::size_t index = 0; index < pools_.size(); ++index) {
    if (state.chains[index].first->is_bidirectional == step.encodes())
      SEDUM_TRY(reserve_chain(step, index));
  }
  if (step.graph->written_recurrent_states.empty()) return {};
  state.recurrences->begin_step();
  if (Slot& written = state.recurrences->other.piece; written == nullptr) {
    SEDUM_ASSIGN(const std::vector<Slot> fresh, recurrences_.take(1));
    written = fresh[0];
  }
  return {};
}

void States::add_costs(Costs& costs, std::size_t max_rows) const {
  for (std::size_t index = 0; index < pools_.size(); ++index) {
    const KvCacheSpec& spec = *blank_.chains[index].first;
    const std::size_t bytes = pools_[index].slot_bytes();
    if (spec.is_bidirectional) {
      costs.fixed_state_bytes += divide_up(spec.max_rows, kBlockKeys) * bytes;
    } else if (spec.window == 0 || spec.window >= model_.context_length) {
      costs.state_bytes += bytes / kBlockKeys;
    } else {
      costs.fixed_state_bytes += (divide_up(spec.window + max_rows, kBlockKeys) + 1) * bytes;
    }
  }
}

void States::release() {
  for (SlotPool& pool : pools_) pool.release();
  recurrences_.release();
}

}  // namespace sedum::vulkan
