// Running a model on many examples, to see whether it is right and how sure it is.
#pragma once

#include <memory>
#include <optional>

#include "base/progress.h"
#include "router/examples.h"
#include "router/sample.h"
#include "runtime/session.h"

namespace sedum::router {

struct Observation {
  Sample sample;
  std::string reply;                  // Its text, and then any calls as JSON.
  double entropy = 0;                 // The mean over its tokens, and over the whole vocabulary.
  bool opens_with_reasoning = false;  // Which would stream before there was an answer to judge.
  std::optional<Error> error;
};

// The memory of one, for a reply of up to this many tokens.
std::uint64_t observation_bytes(const Model& model, std::size_t max_tokens);

// Replies are greedy, and several are decoded together. Its sessions keep what the examples'
// prompts share from one call to the next.
class Observer {
 public:
  explicit Observer(std::shared_ptr<Executor> executor) : executor_(std::move(executor)) {}
  Observer(const Observer&) = delete;
  Observer& operator=(const Observer&) = delete;
  ~Observer() { rest(); }

  // Fills in the observations that are missing. After it is cancelled, it can be called again.
  Status observe(std::span<const Example> examples, std::span<std::optional<Observation>> results,
                 const Progress& progress);
  // Frees its sessions, and what they shared.
  void rest();

 private:
  Status open_sessions();

  std::shared_ptr<Executor> executor_;
  std::vector<std::shared_ptr<Session>> sessions_;
  std::uint64_t tools_ = 0;  // Those that a session has computed.
};

}  // namespace sedum::router
