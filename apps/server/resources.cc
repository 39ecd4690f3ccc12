#include "server/resources.h"

#include <fmt/format.h>

#include <algorithm>

namespace sedum::server {
namespace {

// The least ceiling in a refusal leaves room for a reply of this length, as the library's does.
constexpr std::size_t kShortReplyTokens = 256;
// The part of a thread's stack that it touches, its headers, its buffers and a small body.
constexpr std::size_t kConnectionBytes = 80 << 10;

// The server's code, which the library's allowance for its own does not cover.
constexpr std::size_t kServerCodeBytes = 2 * kMebibyte;

std::size_t standing_bytes(const Options& options, std::size_t ceiling) {
  return kServerCodeBytes + most_connections(options, ceiling) * kConnectionBytes;
}

// The longest context that a ceiling allows a reply that runs alone. A session's own default would
// take all the room, and its reply would then run out of memory where it should end at its length:
// the server needs some too, for its connections, the request and the response.
std::size_t longest_context(const OpenModel& model, const Options& options, std::size_t ceiling) {
  constexpr std::size_t kServerBytesPerToken = 128;
  if (ceiling == 0) return model.info.context_length;
  const std::size_t fixed = model.info.overhead_bytes + model.info.fixed_state_bytes +
                            standing_bytes(options, ceiling) + kMebibyte / 2;
  const std::size_t tokens = (ceiling - std::min(ceiling, fixed)) /
                             (model.info.state_bytes_per_token + kServerBytesPerToken);
  return std::min(model.info.context_length,
                  std::max(tokens - tokens % kKvBlockTokens, kKvBlockTokens));
}

}  // namespace

std::size_t most_connections(const Options& options, std::size_t ceiling) {
  constexpr std::size_t kSpareConnections = 256;  // Besides those that compute or wait to.
  constexpr std::size_t kLeastConnections = 10;
  constexpr std::size_t kCeilingShare = 32;
  const std::size_t most = options.parallel + options.queue + kSpareConnections;
  if (ceiling == 0) return most;
  return std::clamp(ceiling / kCeilingShare / kConnectionBytes, kLeastConnections, most);
}

Resources::Resources(const Options& server_options, std::vector<NamedModel> models)
    : options(server_options),
      registry(options, std::move(models)),
      responses(options),
      slots(options) {
  while (options.memory_ceiling != 0) {
    try {
      standing_memory_.resize(standing_bytes(options, options.memory_ceiling));
      return;
    } catch (const Exception& refusal) {
      if (!free_something_idle()) throw final_refusal(refusal);
    }
  }
}

// A higher ceiling also serves more connections, which the library's figure does not allow for.
Exception Resources::final_refusal(const Exception& refusal) const {
  const std::size_t stated = refusal.needed_ceiling();
  if (stated == 0) return refusal;
  const std::size_t reserved = standing_bytes(options, options.memory_ceiling);
  std::size_t least = stated;
  while (least + reserved < stated + standing_bytes(options, least)) least += kMebibyte;
  return least == stated ? refusal : ceiling_too_low(options.memory_ceiling, least);
}

Exception Resources::refusal_of_body(const Exception& error, const RequestBody& body,
                                     Task task) const {
  if (!is_ceiling_refusal(error)) return error;
  const std::uint64_t ceiling = options.memory_ceiling;
  const std::uint64_t held = options.reserved_bytes + standing_bytes(options, ceiling);
  std::uint64_t needed = 0;
  for (const ModelInfo& model : registry.models_for(task)) {
    needed = std::max(needed, ceiling_for_unread(model, body.parsing_bytes(), ceiling - held));
  }
  if (needed == 0 || needed + held <= error.needed_ceiling()) return error;
  return final_refusal(ceiling_too_low(ceiling, needed + held));
}

bool Resources::free_something_idle() {
  return registry.close_unused(sessions.oldest_use()) || sessions.drop_one() ||
         responses.drop_one();
}

// The least ceiling in a refusal counts what other requests hold. They hold at most the ceiling, so
// whatever passes that is this request's own.
bool Resources::could_never_fit(const Exception& refusal, const OpenModel* model) const {
  std::size_t always_held = kSetAsideBytes;
  std::size_t margin = 2 * kMebibyte;
  if (model != nullptr) {
    always_held = model->info.overhead_bytes;
    margin += (kShortReplyTokens + kKvBlockTokens) * model->info.state_bytes_per_token;
  }
  return refusal.needed_ceiling() + always_held > 2 * options.memory_ceiling + margin;
}

void Resources::retry_until_it_fits(Slots::Slot& slot, const std::function<bool()>& is_abandoned,
                                    const std::function<void()>& attempt) {
  while (true) {
    try {
      return attempt();
    } catch (const std::exception& error) {
      if (slot.model && slot.model->file.has_changed()) {
        close_changed_models();
        std::exchange(slot.model, nullptr)->check_unchanged();
      }
      const auto* refusal = dynamic_cast<const Exception*>(&error);
      if (refusal == nullptr || refusal->kind() != SEDUM_ERROR_OUT_OF_MEMORY ||
          options.memory_ceiling == 0) {
        throw;
      }
      if (could_never_fit(*refusal, slot.model.get())) throw final_refusal(*refusal);
      if (free_something_idle()) continue;
      if (slots.has_run_alone(slot)) throw final_refusal(*refusal);
    }
    slots.wait_until_alone(slot, is_abandoned);
  }
}

bool Resources::keeps_anything_else() const {
  return registry.open_count() > 1 || sessions.oldest_use() != Clock::time_point::max();
}

bool Resources::could_free_more(const Slots::Slot& slot) const {
  return options.memory_ceiling != 0 && (!slots.has_run_alone(slot) || keeps_anything_else());
}

void Resources::refuse_if_never_fits(const RequestBody& body, Task task) const {
  const std::size_t bytes = body.parsing_bytes();
  if (options.memory_ceiling == 0 || bytes + kSetAsideBytes <= options.memory_ceiling) return;
  try {
    const MemoryReservation trial(bytes);
  } catch (const Exception& refusal) {
    throw refusal_of_body(final_refusal(refusal), body, task);
  }
}

void Resources::make_room_to_grow(const OpenModel& model) {
  if (options.memory_ceiling == 0) return;
  const std::size_t bytes = model.info.state_bytes_per_token * 2 * kKvBlockTokens;
  while (keeps_anything_else()) {
    try {
      const MemoryReservation trial(bytes);
      return;
    } catch (const Exception&) {
      if (!free_something_idle()) return;
    }
  }
}

std::shared_ptr<const OpenModel> Resources::open_model(const std::string& name,
                                                       const Capabilities& needs) {
  close_changed_models();
  return registry.open(name, needs);
}

void Resources::close_changed_models() {
  registry.forget_outdated();
  sessions.drop_if([](const OpenModel& model) { return model.file.is_outdated(); });
}

void Resources::close_expired_models() {
  sessions.drop_if([&](const OpenModel& model) {
    return registry.expiry_of(model.id).value_or(Clock::time_point::max()) <= Clock::now();
  });
  registry.close_expired();
}

void Resources::close_after(const std::string& model_id, double seconds) {
  constexpr double kAsGoodAsNever = 1e9;
  if (seconds > kAsGoodAsNever) return;
  const std::chrono::duration<double> wait(seconds);
  registry.set_expiry(model_id, Clock::now() + std::chrono::duration_cast<Clock::duration>(wait));
  close_expired_models();
  std::call_once(has_expiries_, [&] {
    expiries_.emplace([this] { close_expired_models(); }, std::chrono::seconds(1));
  });
}

Exception Resources::explain_full_context(const Exception& error, const OpenModel& model) const {
  if (options.context != 0 || options.memory_ceiling == 0) return error;
  const std::size_t wanted =
      std::min(error.prompt_tokens() + kShortReplyTokens, model.info.context_length);
  if (longest_context(model, options, options.memory_ceiling) >= wanted) return error;
  std::size_t least = options.memory_ceiling / kMebibyte;
  while (longest_context(model, options, least * kMebibyte) < wanted) ++least;
  const std::optional<std::string> message =
      reword(error, Advice::kRaiseContext,
             fmt::format("the memory ceiling; the least that would do is {} MiB", least));
  if (!message) return error;
  return {error.kind(), *message, {least * kMebibyte, error.prompt_tokens()}};
}

CachedSession Resources::open_session(const std::shared_ptr<const OpenModel>& model,
                                      const Conversation& conversation, std::size_t tokens) {
  const std::size_t longest = longest_context(*model, options, options.memory_ceiling);
  const auto is_too_short = [&](const CachedSession& cached) {
    return cached.has_reduced_context && cached.session.context() < tokens;
  };
  if (auto own = sessions.take(*model, conversation); own && !is_too_short(*own))
    return *std::move(own);

  // One --context serves models whose own limits differ.
  const std::size_t asked = std::min<std::size_t>(options.context, model->info.context_length);
  CachedSession fresh{.model = model, .session = Session(model->model, {asked})};
  if (asked != 0 || options.memory_ceiling == 0) return fresh;
  std::size_t context = fresh.session.context();
  // The registry cannot tell why it is short, since other requests are opening and closing models.
  if (context < std::min(tokens, longest)) {
    // This is refused, so that other models make way, unless they have gone already or the limit is
    // the model's own default.
    const Session trial(model->model, {std::min(tokens, longest)});
    context = Session(model->model).context();
  } else {
    fresh.has_reduced_context = context < longest && registry.open_count() > 1;
  }
  // With a context that was asked for, a reply that runs out of room fails, and can be begun again.
  fresh.session = Session(model->model, {std::min(context, longest)});
  return fresh;
}

}  // namespace sedum::server
