#include "interrupt.h"

#include <atomic>

namespace sedum::cli {
namespace {

std::atomic<bool> was_interrupted = false;
std::atomic<const Reply*> reply_to_cancel = nullptr;

void note_interrupt(int) {
  was_interrupted = true;
  if (const Reply* reply = reply_to_cancel) reply->cancel();
}

}  // namespace

InterruptScope::InterruptScope(Repeat repeat, const Reply* reply) {
  was_interrupted = false;
  reply_to_cancel = reply;
  // Without SA_RESTART, so that Ctrl-C also ends a wait for a key.
  struct sigaction action{};
  action.sa_handler = note_interrupt;
  action.sa_flags = repeat == Repeat::kEndsProcess ? SA_RESETHAND : 0;
  sigemptyset(&action.sa_mask);
  sigaction(SIGINT, &action, &previous_);
}

InterruptScope::~InterruptScope() {
  reply_to_cancel = nullptr;
  sigaction(SIGINT, &previous_, nullptr);
}

bool InterruptScope::interrupted() { return was_interrupted; }

}  // namespace sedum::cli
