#include <fmt/ranges.h>

#include <cmath>

#include "commands.h"
#include "failure.h"
#include "loading.h"
#include "output.h"

namespace sedum::cli {
namespace {

constexpr std::uint64_t kBlockTokens = 64;  // State grows in steps of this.

// Without a context, it is for the longest that a session would be given.
Json memory_needed(const LoadedModel& loaded, std::uint64_t context, std::uint64_t ceiling) {
  const auto bytes = [&](const char* key) {
    return loaded.description.at(key).get<std::uint64_t>();
  };
  if (context > bytes("context_length")) {
    throw Failure("--context is {} tokens, but the model holds at most {}", context,
                  bytes("context_length"));
  }
  const bool chats = loaded.description.at("task") == "chat";
  context = chats ? Session(loaded.model, {.context = context}).context() : bytes("context_length");
  const std::uint64_t blocks = (context + kBlockTokens - 1) / kBlockTokens;
  const std::uint64_t state =
      blocks * kBlockTokens * bytes("state_bytes_per_token") + bytes("fixed_state_bytes");
  const std::uint64_t least = bytes("overhead_bytes") + state;
  const std::uint64_t bound =
      std::min(least + bytes("streamed_bytes"), ceiling == 0 ? UINT64_MAX : ceiling);
  return {{"context", context},
          {"scratch_bytes", bytes("scratch_bytes")},
          {"state_bytes", state},
          {"private_bytes", bytes("scratch_bytes") + state},
          {"mapped_bytes", bound - least + bytes("table_bytes")},
          {"peak_bytes", bound - bytes("margin_bytes")},
          {"least_ceiling_bytes", least}};
}

std::string plain(const Json& value) {
  return value.is_string() ? value.get<std::string>() : value.dump();
}

void print_device(const Json& device) {
  print(fmt::format("Sedum {}\n", version()));
  print_row("Processor", plain(device.at("processor")));
  print_row(
      "Kernels",
      fmt::format("{} (available: {})", plain(device.at("kernels")),
                  fmt::join(device.at("available_kernels").get<std::vector<std::string>>(), ", ")));
  print_row("Threads", plain(device.at("threads")));
}

void print_embedding(const Json& model) {
  print_row("Task", "text embeddings");
  print_row("Longest text", plain(model.at("context_length")) + " tokens");
  print_row("Vectors", fmt::format("{} dimensions, by {} pooling{}", plain(model.at("dimensions")),
                                   plain(model.at("pooling")),
                                   model.at("normalized").get<bool>() ? ", of unit length" : ""));
  std::vector<std::string> prompts;
  for (const auto& [name, text] : model.at("prompts").items()) {
    if (!text.get<std::string>().empty())
      prompts.push_back(fmt::format("{} {}", name, text.dump()));
  }
  if (!prompts.empty()) print_row("Prompts", fmt::format("{}", fmt::join(prompts, ", ")));
}

void print_model(const Json& model) {
  print(fmt::format("\nModel {}\n", plain(model.at("path"))));
  print_row("Family", plain(model.at("family")));
  print_row("Parameters", fmt::format("{:.1f} million in {} layers, at {}",
                                      model.at("parameters").get<double>() / 1e6,
                                      plain(model.at("layers")), plain(model.at("quant"))));
  print_row("Vocabulary", plain(model.at("vocabulary_size")) + " tokens");
  print_row("Back end", fmt::format("{}, since {}", plain(model.at("backend")),
                                    plain(model.at("backend_reason"))));
  if (model.at("verified").get<bool>()) print_row("Checksums", "all correct");
  if (model.at("task") == "speech") return print_row("Task", "speech to text");
  if (model.at("task") == "embed") return print_embedding(model);
  print_row("Task", model.at("takes_images").get<bool>() ? "chat, with images" : "chat");
  print_row("Context", plain(model.at("context_length")) + " tokens");
  print_row("Chat template", model.at("has_chat_template").get<bool>() ? "yes" : "no; use --raw");
  std::vector<std::string> defaults;
  for (const auto& [name, value] : model.at("sampling").items()) {
    defaults.push_back(
        fmt::format("{} {}", name,
                    value.is_number() ? fmt::format("{:g}", value.get<double>()) : plain(value)));
  }
  if (!defaults.empty()) print_row("Sampling", fmt::format("{}", fmt::join(defaults, ", ")));
}

void print_placement(const Json& model) {
  print("\nWhat runs where\n");
  for (const auto& [work, place] : model.at("placement").items()) {
    std::string text = plain(place.at("backend"));
    if (place.contains("accepted_share")) {
      text += fmt::format("; the provider accepts {:.0f}% of the graph",
                          std::floor(100 * place.at("accepted_share").get<double>()));
    }
    if (place.contains("note")) text += "; " + plain(place.at("note"));
    print_row(work, text);
  }
  print("\nAccelerators\n");
  for (const auto& [name, state] : model.at("accelerators").items()) {
    std::string text = plain(state.at("status"));
    if (text == "not measured") text += "; `--backend measure` would time it";
    if (state.contains("device")) {
      text += fmt::format(", on {}{}", plain(state.at("device")),
                          state.at("emulated").get<bool>() ? ", which is emulated on the CPU" : "");
    }
    print_row(name, text);
  }
}

void print_memory(const Json& memory, const Json& model) {
  print("\nMemory\n");
  print_row("Weights", format_bytes(memory.at("mapped_bytes")) + ", mapped from the file");
  print_row("Scratch", format_bytes(memory.at("scratch_bytes")));
  for (const auto& [name, state] : model.at("accelerators").items()) {
    if (!state.contains("held_bytes")) continue;
    print_row("Accelerator",
              fmt::format("{}, of which {} is copied weights", format_bytes(state.at("held_bytes")),
                          format_bytes(state.at("copied_bytes"))));
  }
  if (model.at("task") == "speech") {
    print_row("Transcription", format_bytes(memory.at("state_bytes")));
  } else if (model.at("task") == "chat") {
    print_row("Conversation",
              fmt::format("{} a token, up to {} at {} tokens",
                          format_bytes(model.at("state_bytes_per_token")),
                          format_bytes(memory.at("state_bytes")), plain(memory.at("context"))));
  }
  print_row("In all", fmt::format("{} at the peak; --memory can go down to {}",
                                  format_bytes(memory.at("peak_bytes")),
                                  format_bytes(memory.at("least_ceiling_bytes"))));
}

}  // namespace

void info(const InfoOptions& options) {
  Json result{{"version", version()}, {"device", Json::parse(describe_device())}};
  if (!options.model.name.empty()) {
    LoadedModel loaded =
        load_model(options.model, options.verify ? Checking::kEverything : Checking::kHeader);
    loaded.description["path"] = loaded.path;
    loaded.description["verified"] = options.verify;
    result["model"] = loaded.description;
    result["memory"] = memory_needed(loaded, options.context, options.model.memory);
  }
  if (options.json) return print_json(result);

  print_device(result.at("device"));
  if (!result.contains("model")) return;
  print_model(result.at("model"));
  print_placement(result.at("model"));
  print_memory(result.at("memory"), result.at("model"));
}

}  // namespace sedum::cli
