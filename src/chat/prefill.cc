#include "chat/prefill.h"

#include <algorithm>
#include <map>

namespace sedum {
namespace {

// Stopping for a snapshot costs a pass over the weights, which is more than this many tokens do.
constexpr std::size_t kLeastGain = 8;

}  // namespace

Status prefill(Session& session, const PreparedRequest& request, const PrefillOutput& out,
               const std::atomic<bool>* cancelled) {
  const std::span<const Token> prompt = request.prompt.tokens;
  // The last token is always fed, because its logits are needed.
  const std::size_t shared =
      session.start_from(prompt.first(prompt.size() - 1), request.prompt.tiles);
  out.cached = session.computed();
  SEDUM_TRY(session.check_room_for(prompt.size()));

  const ModelSpec& spec = session.model().spec();
  std::map<std::size_t, Session::Keeper> snapshots;
  if (!spec.can_rewind_within(session.context())) {
    for (const std::size_t place : request.branch_points)
      snapshots[place] = Session::Keeper::kSession;
    // Where one request has branched, the next may well.
    if (shared > out.cached) snapshots[shared] = Session::Keeper::kSession;
  }
  if (request.system_tokens >= kLeastGain)
    snapshots[request.system_tokens] = Session::Keeper::kModel;

  std::map<std::size_t, Session::Keeper> afterwards;
  for (const auto& [place, keeper] : snapshots) {
    // If the state can still go back there at the end of the prompt, prefill need not stop for it.
    const bool in_last_step = prompt.size() - place <= session.executor().max_rows() / 2;
    const bool stays_in_reach =
        prompt.size() <= spec.lossless_length() || (spec.recurrent_states.empty() && in_last_step);
    const std::size_t here = session.computed();
    if (stays_in_reach && place >= here) {
      afterwards[place] = keeper;
      continue;
    }
    const bool is_near = place >= here && place < here + kLeastGain;
    if (place > here && !is_near)
      SEDUM_TRY(session.feed(prompt.subspan(here, place - here), {}, cancelled));
    session.keep_snapshot(std::min(place, session.computed()), keeper);
  }
  SEDUM_TRY(session.feed(prompt.subspan(session.computed()), out.logits, cancelled, out.hidden));
  for (const auto& [place, keeper] : afterwards) session.keep_snapshot(place, keeper);
  return {};
}

}  // namespace sedum
