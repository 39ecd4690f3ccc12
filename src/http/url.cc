#include "http/url.h"

#include "base/ascii.h"

namespace sedum {

std::optional<Url> Url::parse(std::string_view text) {
  text = text.substr(0, text.find('#'));
  const std::size_t separator = text.find("://");
  if (separator == text.npos || !is_visible(text)) return std::nullopt;

  Url url{.scheme = lower_case(text.substr(0, separator))};
  if (url.scheme != "http" && url.scheme != "https") return std::nullopt;
  text.remove_prefix(separator + 3);

  std::string_view authority = text.substr(0, text.find_first_of("/?"));
  text.remove_prefix(authority.size());
  const std::string_view default_port = url.scheme == "https" ? ":443" : ":80";
  if (authority.ends_with(default_port)) authority.remove_suffix(default_port.size());
  const std::size_t host = authority.rfind('@') + 1;
  if (host == authority.size()) return std::nullopt;

  url.authority = std::string(authority.substr(0, host)) + lower_case(authority.substr(host));
  url.target = std::string(text.starts_with('/') ? "" : "/").append(text);
  return url;
}

std::optional<Url> Url::resolve(std::string_view reference) const {
  if (reference.empty()) return std::nullopt;
  const std::string rest(reference);
  if (rest.starts_with("//")) return parse(scheme + ":" + rest);
  if (rest.starts_with('/')) return parse(origin() + rest);
  if (rest.find(':') < rest.find_first_of("/?#")) return parse(rest);

  const std::string path = target.substr(0, target.find('?'));
  if (rest.starts_with('?')) return parse(origin() + path + rest);
  return parse(origin() + path.substr(0, path.rfind('/') + 1) + rest);
}

}  // namespace sedum
