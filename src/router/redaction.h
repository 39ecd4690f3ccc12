// Keeps the secrets in a request on the device. Each becomes a placeholder such as [EMAIL_1] on the
// way out, and itself again on the way back. secrets.h says what a secret is.
#pragma once

#include <map>
#include <set>
#include <string>

#include "base/json.h"
#include "platform/reservation.h"
#include "router/secrets.h"

namespace sedum::router {

class Redaction {
 public:
  // In every text of a request for the cloud. It fails for a link to a picture that holds a secret,
  // since the link would no longer work.
  Status hide(Json& body);
  bool has_hidden() const { return !values_.empty(); }

  // Whether a transcript has something to hide, written out or as it was spoken in English.
  static bool transcript_has_secret(const std::string& text);

  // Takes a piece of a reply, and gives what is settled. `held` keeps what may be the start of a
  // placeholder, and at the end is ordinary text.
  enum class Syntax { kText, kJson };
  std::string restore(std::string_view piece, std::string& held, Syntax syntax) const;
  std::string restore_tool_name(const std::string& name) const;

 private:
  struct Value {
    std::string text;
    std::string in_json;  // As it stands between the quotes of a JSON string.
  };
  // Where a JSON value stands in the request.
  struct Place {
    std::string_view key;
    std::string_view label;  // The key that says what it is, which in a schema is further out.
    bool is_data = false;    // An argument or a schema's constant, and no part of the protocol.
  };

  Status visit(Json& value, Place place);
  Status visit_string(std::string& text, Place place);
  Status visit_text(std::string& text, std::string_view label);
  std::optional<Secret> known_secret_at(std::string_view text, std::size_t place) const;
  const std::string& placeholder_for(SecretKind kind, std::string_view value, bool is_in_json);
  Status count_memory(std::size_t value_bytes);

  // A first pass only learns the secrets, so that one with a label in one place is also hidden
  // where it stands alone, as in a reply that quoted it. An ordinary word is not learnt.
  bool is_learning_ = true;
  bool has_found_ = false;
  std::map<std::string, SecretKind, std::less<>> known_;
  std::set<std::string, std::less<>>
      spelled_;  // Placeholders that the request has as its own text.
  std::map<std::string, std::string, std::less<>> placeholders_;  // By value.
  std::map<std::string, Value, std::less<>> values_;              // By placeholder.
  std::map<std::string, std::string> names_;                      // By what the cloud is told.
  std::map<SecretKind, std::size_t> counts_;
  std::size_t bytes_ = 0;
  Reservation room_;
};

}  // namespace sedum::router
