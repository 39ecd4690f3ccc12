// What a caller pulls from a reply, wherever that is computed.
#pragma once

#include <string>

#include "base/result.h"

namespace sedum {

struct Event {
  // The numbers are those of sedum_event_kind in the C ABI.
  enum class Kind {
    kDone = 0,
    kText = 1,
    kReasoning = 2,
    kLogprobs = 3,
    kToolCall = 4,
    kRestart = 5,
    kSegment = 6,
    kPartial = 7,
    kProgress = 8
  };
  Kind kind;
  std::string data;
};

// Who gave the event that was pulled last.
struct ReplyOrigin {
  bool is_cloud = false;
  std::string cloud_model;
  bool is_private = false;
};

class EventSource {
 public:
  virtual ~EventSource() = default;

  // The last event or error is repeated.
  virtual Result<Event> next() = 0;
  // Safe from any thread and from a signal handler.
  virtual void cancel() = 0;
  virtual ReplyOrigin origin() const { return {}; }
};

}  // namespace sedum
