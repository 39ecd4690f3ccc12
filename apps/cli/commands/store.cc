// The commands that find, fetch, list, remove and convert models.
#include <fmt/format.h>

#include <algorithm>
#include <filesystem>
#include <random>

#include "commands.h"
#include "common/system.h"
#include "loading.h"
#include "output.h"
#include "progress.h"

namespace sedum::cli {
namespace {

namespace fs = std::filesystem;

// The copy appears whole or not at all.
void copy_model(const std::string& from, const std::string& to) {
  std::error_code code;
  std::error_code ignored;
  const std::string target = native_path(to);
  if (fs::exists(target, code) && !fs::is_regular_file(target, code)) {
    throw Failure("cannot write {}: it is not a regular file", to);
  }
  // Ctrl-C waits for the copy, so that no part of one is left behind.
  const InterruptScope scope(InterruptScope::Repeat::kEndsProcess);
  const std::string temporary = fmt::format("{}.{}.partial", target, std::random_device()());
  fs::copy_file(native_path(from), temporary, fs::copy_options::overwrite_existing, code);
  // The store's file is read-only, and the copy is the user's own.
  if (!code) fs::permissions(temporary, fs::perms::owner_write, fs::perm_options::add, ignored);
  if (!code && !sync_file(temporary)) code.assign(errno, std::generic_category());
  if (!code) fs::rename(temporary, target, code);
  if (!code) return;

  fs::remove(temporary, ignored);
  throw Failure("cannot write {}: {}", to, code.default_error_condition().message());
}

}  // namespace

void models(const ListOptions& options) {
  const Json entries = Json::parse(describe_catalogue());
  if (options.json) return print_json(entries);

  const auto print_line = [](const auto&... cells) {
    print(fmt::format("{:<22}{:<7}{:>10}{:>11}  {:<6}{:<8}{}\n", cells...));
  };
  print_line("NAME", "TASK", "SIZE", "MEMORY", "FITS", "TESTED", "LICENCE");
  for (const auto& entry : read_as<std::vector<WithJson<CatalogueEntry>>>(entries)) {
    print_line(entry.name, entry.takes_images.value_or(false) ? "vision" : entry.task.name,
               format_bytes(entry.file_bytes), format_bytes(entry.memory_bytes),
               entry.fits ? "yes" : "no", entry.run_on_real_weights ? "yes" : "no",
               entry.licence + (entry.gated ? " (gated)" : ""));
  }
  print_note(
      fmt::format("\nSizes are at the default precision, and for a chat of 4,096 tokens.\nA model "
                  "fits in half of this device's {}.\n"
                  "A tested model has been run with its real weights.\n"
                  "For a gated model, accept its terms on Hugging Face, and set HF_TOKEN or run "
                  "`hf auth login`.\n",
                  format_bytes(parse<DeviceInfo>(describe_device()).memory.device_bytes)));
}

void pull(const PullOptions& options) {
  const LoadedModel loaded = load_model(options.model, Checking::kEverything);
  if (!options.json) return print(loaded.path + "\n");
  print_json({{"name", options.model.name},
              {"quant", loaded.info.quant},
              {"path", loaded.path},
              {"bytes", loaded.info.file_bytes}});
}

void list(const ListOptions& options) {
  const Json json = Json::parse(Store().list());
  if (options.json) return print_json(json);
  const auto models = read_as<std::vector<StoredModel>>(json);
  if (models.empty()) return print_note("The store is empty. Add a model with `sedum pull`.\n");

  std::size_t width = 0;
  for (const StoredModel& model : models) width = std::max(width, model.name.size());
  const auto print_line = [&](std::string_view name, std::string_view quant,
                              std::string_view size) {
    print(fmt::format("{:<{}}  {:<10}  {:>10}\n", name, width, quant, size));
  };
  print_line("NAME", "QUANT", "SIZE");
  for (const StoredModel& model : models) {
    print_line(model.name, model.complete ? model.quant : "unfinished", format_bytes(model.bytes));
  }
}

void rm(const RemoveOptions& options) {
  const Store store;
  for (const std::string& name : options.names) store.remove(name, options.quant);
}

void convert(const ConvertCommand& options) {
  const ModelChoice& source = options.source;
  if (source.name.ends_with(".sedum")) {
    throw Failure("{} is converted already; give the checkpoint that it was made from",
                  source.name);
  }
  if (std::error_code code; fs::exists(native_path(source.name), code)) {
    set_memory_ceiling(source.memory);
    with_progress(source, [&](const ConvertOptions& conversion) {
      sedum::convert(source.name, options.destination, conversion);
    });
  } else {
    copy_model(locate_model(source), options.destination);
  }

  const std::uint64_t bytes = fs::file_size(native_path(options.destination));
  if (options.json) return print_json({{"path", options.destination}, {"bytes", bytes}});
  print_note(
      escape_controls(fmt::format("Wrote {} ({}).\n", options.destination, format_bytes(bytes))));
}

}  // namespace sedum::cli
