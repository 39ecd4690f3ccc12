// The conversation that `run` holds. There is one copy of it, which counts against the memory
// ceiling.
#pragma once

#include <optional>

#include "commands.h"
#include "commands/run_session.h"

namespace sedum::cli {

// That of --lora.
inline constexpr std::string_view kAdapterName = "lora";

// Whether pictures go into messages whole, as `data:` URLs.
bool embeds_images(const RunOptions& options);

class Conversation {
 public:
  struct Settings {
    bool truncates = false;
  };
  // It starts with --system and --messages. Files are read now, before the model, which is slower.
  Conversation(const RunOptions& options, Settings settings);

  // Takes the file of --session, if there is one, and puts its messages before those that were
  // added.
  void continue_saved();
  void restore(Session& session) const;
  void save(Session& session);

  const Json& messages() const { return notes_.messages; }
  void add(Json message);
  void keep_first(std::size_t count);
  // Keeps only the system message.
  void clear();
  void set_raw_prompt(std::string prompt);

  // Puts passages into the last question, and gives their sources.
  WithJson<std::vector<SearchHit>> ground(const Index& index);
  // An `image_url` part for a message that is still to be added.
  Json read_image(const std::string& path) const;

  // Whether it has a format or tools.
  bool has_structure() const { return has_structure_; }
  // Whether it has passages from an index, which may not be shared.
  bool keeps_passages() const { return notes_.has_passages && !options_.grounding.may_leave; }
  bool must_stay_on_device() const;

  // The request for the next reply.
  ReservedText request();

 private:
  void update_reservation();

  const RunOptions& options_;
  MemoryReservation reservation_;
  Json keys_;  // Of every request.
  bool has_structure_;
  SessionFile::Notes notes_;
  std::optional<SessionFile> file_;
};

}  // namespace sedum::cli
