// Keeping e-mail addresses, phone and card numbers on the device. Each becomes a placeholder such
// as [EMAIL_1] on the way out, and itself again on the way back.
#pragma once

#include <map>
#include <set>
#include <string>

#include "base/json.h"

namespace sedum::router {

class Redaction {
 public:
  // In every text of a request for the cloud, but not in media or ids.
  Status hide(Json& body);

  // Whether a transcript has something to hide, written out or as it was spoken in English.
  static bool hears_secret(const std::string& text);

  // Takes a piece of a reply, and gives what is settled. `held` keeps what may be the start of a
  // placeholder, and at the end is ordinary text. No value needs escaping in JSON.
  std::string restore(std::string_view piece, std::string& held) const;

 private:
  Status hide_message(Json& message);
  Status hide_in(Json& value, bool is_users);
  Status hide_text(std::string& text);
  const std::string& placeholder_for(std::string_view kind, std::string_view value);

  std::set<std::string> spelled_;  // Placeholders that the request has as its own text.
  std::map<std::string, std::string, std::less<>> placeholders_;  // By value.
  std::map<std::string, std::string, std::less<>> values_;        // By placeholder.
  std::map<std::string_view, std::size_t> counts_;
};

}  // namespace sedum::router
