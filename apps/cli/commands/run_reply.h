// Answering for `run`: once, or turn by turn on a terminal.
#pragma once

#include <string>

#include "commands.h"
#include "commands/run_conversation.h"
#include "loading.h"

namespace sedum::cli {

// A model and its session, which prints replies as the options of `run` ask.
class Responder {
 public:
  Responder(const RunOptions& options, Conversation& conversation);

  // Adds the reply to the conversation. False if Ctrl-C ended it early.
  bool respond();
  // Writes the file of --session, if there is one.
  void save() { conversation_.save(session_); }

  const ModelInfo& model_info() const { return loaded_.info; }
  // Fails if neither the model nor a cloud could look at a picture.
  void require_vision() const;
  void require_hearing() const;

 private:
  void print_sources(const std::vector<SearchHit>& sources) const;
  WithJson<Completion> stream(Reply& reply, ReservedText& logprobs) const;
  void print_report(Json result, std::string_view logprobs) const;
  void print_statistics(const Completion& done) const;
  void report_dropped(const Completion& done);

  const RunOptions& options_;
  Conversation& conversation_;
  std::optional<Router> router_;
  std::optional<Index> index_;
  LoadedModel loaded_;
  Session session_;
  std::size_t dropped_messages_ = 0;
};

// Talks on the terminal until the user leaves. The first message that is sent has
// `attachments`.
void chat(Responder& responder, Conversation& conversation, Json attachments);

}  // namespace sedum::cli
