// The commands that inspect a model without running it: `info` and `tokenize`.
#include <fmt/ranges.h>

#include <cmath>

#include "commands.h"
#include "common/memory_ceiling.h"
#include "input.h"
#include "loading.h"
#include "output.h"

namespace sedum::cli {
namespace {

struct MemoryEstimate {
  std::size_t context;
  std::uint64_t state_bytes;
  std::uint64_t mapped_bytes;
  std::uint64_t peak_bytes;
  std::uint64_t least_ceiling_bytes;
};

// Without a context, it is for the longest that a session would be given.
MemoryEstimate estimate_memory(const LoadedModel& loaded, std::size_t context,
                               std::uint64_t ceiling) {
  const ModelInfo& model = loaded.info;
  if (context > model.context_length) {
    throw Failure("--context is {} tokens, but the model holds at most {}", context,
                  model.context_length);
  }
  context = model.task == Task::kChat ? Session(loaded.model, {.context = context}).context()
                                      : model.context_length;
  const std::uint64_t state = session_bytes(model, context);
  const std::uint64_t least = model.overhead_bytes + state;
  const std::uint64_t bound =
      std::min(least + model.streamed_bytes, ceiling == 0 ? UINT64_MAX : ceiling);
  return {.context = context,
          .state_bytes = state,
          .mapped_bytes = bound - least + model.table_bytes,
          .peak_bytes = bound - model.margin_bytes,
          .least_ceiling_bytes = least};
}

Json memory_json(const MemoryEstimate& memory, const ModelInfo& model) {
  return {{"context", memory.context},
          {"scratch_bytes", model.scratch_bytes},
          {"state_bytes", memory.state_bytes},
          {"private_bytes", model.scratch_bytes + memory.state_bytes},
          {"mapped_bytes", memory.mapped_bytes},
          {"peak_bytes", memory.peak_bytes},
          {"least_ceiling_bytes", memory.least_ceiling_bytes}};
}

void print_list_row(std::string_view label, const std::vector<std::string>& items) {
  if (!items.empty()) print_row(label, fmt::format("{}", fmt::join(items, ", ")));
}

void print_device(const DeviceInfo& device) {
  print(fmt::format("Sedum {}\n", version()));
  print_row("Processor", device.processor);
  print_row("Kernels", fmt::format("{} (available: {})", device.kernels,
                                   fmt::join(device.available_kernels, ", ")));
  print_row("Threads", std::to_string(device.threads));
}

void print_embedding(const ModelInfo& model) {
  print_row("Task", "text embeddings");
  print_row("Longest text", fmt::format("{} tokens", model.context_length));
  print_row("Vectors",
            fmt::format("{} dimensions, by {} pooling{}", model.dimensions.value(),
                        model.pooling.value(), model.normalized.value() ? ", of unit length" : ""));
  std::vector<std::string> prompts;
  for (const auto& [name, text] : model.prompts.value_or(Dictionary<std::string>())) {
    if (!text.empty()) prompts.push_back(fmt::format("{} {}", name, dump(text)));
  }
  print_list_row("Prompts", prompts);
}

void print_model(const LoadedModel& loaded, Checking checking) {
  const ModelInfo& model = loaded.info;
  print(fmt::format("\nModel {}\n", loaded.path));
  print_row("Family", model.family);
  print_row("Parameters", fmt::format("{:.1f} million in {} layers, at {}", model.parameters / 1e6,
                                      model.layers, model.quant));
  if (const std::optional<ExpertInfo>& experts = model.experts)
    print_row("Experts", fmt::format("{} of {} for each token", experts->chosen, experts->count));
  print_row("Vocabulary", fmt::format("{} tokens", model.vocabulary_size));
  print_row("Back end", fmt::format("{}, since {}", model.backend, model.backend_reason));
  if (checking == Checking::kEverything) print_row("Checksums", "all correct");
  if (model.task == Task::kSpeech) return print_row("Task", "speech to text");
  if (model.task == Task::kDraft) return print_row("Task", "drafting, as another model's --draft");
  if (model.task == Task::kEmbed) return print_embedding(model);
  print_row("Task", model.takes_sound    ? "chat, with images and sound"
                    : model.takes_images ? "chat, with images"
                                         : "chat");
  print_row("Context", fmt::format("{} tokens", model.context_length));
  print_row("Chat template", model.has_chat_template ? "yes" : "no; use --raw");
  if (model.has_draft_head) print_row("Draft head", "yes");
  std::vector<std::string> defaults;
  defaults.reserve(model.sampling.size());
  for (const auto& [name, value] : model.sampling)
    defaults.push_back(fmt::format("{} {:g}", name, value));
  print_list_row("Sampling", defaults);
}

void print_placement(const ModelInfo& model) {
  print("\nWhat runs where\n");
  for (const auto& [work, place] : model.placement) {
    std::string text = place.backend;
    if (place.accepted_share) {
      text += fmt::format("; the provider accepts {:.0f}% of the graph",
                          std::floor(100 * *place.accepted_share));
    }
    if (place.note) text += "; " + *place.note;
    print_row(work, text);
  }
  print("\nAccelerators\n");
  for (const auto& [name, accelerator] : model.accelerators) {
    std::string text = accelerator.status;
    if (text == "not measured") text += "; `--backend measure` would time it";
    if (accelerator.device) text += ", on " + *accelerator.device;
    if (accelerator.emulated.value_or(false)) text += ", which is emulated on the CPU";
    print_row(name, text);
  }
}

void print_memory(const MemoryEstimate& memory, const ModelInfo& model) {
  print("\nMemory\n");
  print_row("Weights", format_bytes(memory.mapped_bytes) + ", mapped from the file");
  print_row("Scratch", format_bytes(model.scratch_bytes));
  for (const auto& [name, accelerator] : model.accelerators) {
    if (!accelerator.held_bytes) continue;
    print_row("Accelerator", fmt::format("{}, of which {} is copied weights",
                                         format_bytes(*accelerator.held_bytes),
                                         format_bytes(accelerator.copied_bytes.value())));
  }
  if (model.task == Task::kSpeech) {
    print_row("Transcription", format_bytes(memory.state_bytes));
  } else if (model.task == Task::kChat) {
    print_row("Conversation", fmt::format("{} a token, up to {} at {} tokens",
                                          format_bytes(model.state_bytes_per_token),
                                          format_bytes(memory.state_bytes), memory.context));
  }
  print_row("In all",
            fmt::format("{} at the peak; --memory can go down to {}",
                        format_bytes(memory.peak_bytes), format_bytes(memory.least_ceiling_bytes)));
}

}  // namespace

void info(const InfoOptions& options) {
  const auto device = parse<WithJson<DeviceInfo>>(describe_device());
  Json result{{"version", version()}, {"device", device.json}};
  if (options.model.name.empty()) return options.json ? print_json(result) : print_device(device);

  const Checking checking = options.verify ? Checking::kEverything : Checking::kHeader;
  const LoadedModel loaded = load_model(options.model, checking);
  const MemoryEstimate memory = estimate_memory(loaded, options.context, options.model.memory);
  if (options.json) {
    result["model"] = loaded.info.json;
    result["model"].update({{"path", loaded.path}, {"verified", options.verify}});
    result["memory"] = memory_json(memory, loaded.info);
    return print_json(result);
  }
  print_device(device);
  print_model(loaded, checking);
  print_placement(loaded.info);
  print_memory(memory, loaded.info);
}

void tokenize(const TokenizeCommand& options) {
  const LoadedModel loaded = load_model(options.model);
  const std::string text = read_standard_input();
  const MemoryReservation reservation(text.size());
  const std::vector<Token> ids = loaded.model.tokenize(text);
  if (options.json) return print_json({{"ids", ids}});
  print(fmt::format("{}\n", fmt::join(ids, " ")));
}

}  // namespace sedum::cli
