#include "store/settings.h"

#include "base/ascii.h"
#include "base/build.h"
#include "platform/environment.h"
#include "platform/file.h"
#include "platform/path.h"

namespace sedum::store {
namespace {

std::string default_folder() {
  if (std::string own = environment_variable("SEDUM_HOME"); !own.empty()) return own;
  // The XDG specification says to ignore a relative path.
  if (const std::string cache = environment_variable("XDG_CACHE_HOME"); is_absolute_path(cache)) {
    return cache + "/sedum";
  }
  const std::string cache = user_cache_folder();
  return cache.empty() ? "" : cache + "/sedum";
}

// A token that was read from a file often ends in a newline.
std::string trimmed(const std::string& text) {
  constexpr std::string_view kSpace = " \t\r\n";
  const std::size_t first = text.find_first_not_of(kSpace);
  if (first == std::string::npos) return "";
  return text.substr(first, text.find_last_not_of(kSpace) + 1 - first);
}

// The spellings that Hugging Face's own client takes as true.
bool is_true(const char* variable) {
  const std::string value = lower_case(environment_variable(variable));
  return value == "1" || value == "on" || value == "yes" || value == "true";
}

// The path in the first of the variables that is set, or else `fallback`. That client keeps its
// files under the home folder on every system, and expands a leading tilde. Empty if there is no
// home to expand it to.
std::string path_from(std::initializer_list<const char*> variables, std::string fallback) {
  std::string path;
  for (const char* variable : variables) {
    if (path.empty()) path = environment_variable(variable);
  }
  if (path.empty()) path = std::move(fallback);
  if (path != "~" && !path.starts_with("~/")) return path;
  std::string home = environment_variable("USERPROFILE");
  if (home.empty()) home = environment_variable("HOME");
  return home.empty() ? "" : home + path.substr(1);
}

std::string inside(const std::string& folder, std::string_view name) {
  return folder.empty() ? "" : formatted("{}/{}", folder, name);
}

// Finds the token and the cache of Hugging Face's own client.
void add_hugging_face_files(Settings& settings) {
  constexpr std::size_t kMaxTokenBytes = 1 << 16;
  const std::string home =
      path_from({"HF_HOME"}, inside(path_from({"XDG_CACHE_HOME"}, "~/.cache"), "huggingface"));
  settings.hub_cache = path_from({"HF_HUB_CACHE", "HUGGINGFACE_HUB_CACHE"}, inside(home, "hub"));
  if (!settings.token.empty() || is_true("HF_HUB_DISABLE_IMPLICIT_TOKEN")) return;
  const Result<std::string> saved =
      read_file(path_from({"HF_TOKEN_PATH"}, inside(home, "token")), kMaxTokenBytes);
  // A damaged file must not stand in the way of public models.
  if (!saved.ok() || !is_visible(trimmed(*saved))) return;
  settings.token = trimmed(*saved);
  settings.is_saved_token = !settings.token.empty();
}

}  // namespace

Settings with_environment(Settings settings) {
  if (settings.folder.empty()) settings.folder = default_folder();
  settings.token =
      trimmed(settings.token.empty() ? environment_variable("HF_TOKEN") : settings.token);
  // An app's own server must not be given the user's login, and its names are not the Hub's.
  if (settings.endpoint.empty() && !kIsWeb) add_hugging_face_files(settings);
  if (settings.endpoint.empty()) settings.endpoint = environment_variable("HF_ENDPOINT");
  if (settings.endpoint.empty()) settings.endpoint = "https://huggingface.co";
  settings.offline |= is_true("HF_HUB_OFFLINE");
  return settings;
}

Status get_with_token(const Settings& settings, const Url& url,
                      const std::vector<HttpHeader>& headers, const HttpReceiver& receiver) {
  const std::optional<Url> hub = Url::parse(settings.endpoint);
  HttpClient client{settings.transport, settings.token, hub ? hub->origin() : ""};
  bool is_token_refused = false;
  const auto on_head = [&](const HttpHead& head) {
    is_token_refused = head.status == 401 && url.origin() == client.token_origin;
    return receiver.head(head);
  };
  Status status = client.get(url, headers, {on_head, receiver.body});
  if (!is_token_refused || !settings.is_saved_token) return status;
  client.token.clear();
  return client.get(url, headers, receiver);
}

Status check_may_download(const Settings& settings, const std::string& name) {
  if (settings.offline || !settings.transport) {
    return fail(ErrorKind::kNotFound, "{} is not in the store at this precision, and {}", name,
                settings.offline ? "HF_HUB_OFFLINE is set; unset it to download the model"
                                 : "the store has no transport to download it with");
  }
  if (!is_visible(settings.token)) {
    return fail(ErrorKind::kInvalidArgument,
                "the token has a space or a character that no token has; check HF_TOKEN");
  }
  return {};
}

}  // namespace sedum::store
