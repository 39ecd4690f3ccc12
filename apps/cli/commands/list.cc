#include <fmt/format.h>

#include <algorithm>

#include "commands.h"
#include "json.h"
#include "output.h"
#include "sedum/sedum.hpp"

namespace sedum::cli {

void list(const ListOptions& options) {
  const Json models = Json::parse(Store().list());
  if (options.json) return print_json(models);
  if (models.empty()) return print_note("The store is empty. Add a model with `sedum pull`.\n");

  std::size_t width = 0;
  for (const Json& model : models) {
    width = std::max(width, model.at("name").get<std::string>().size());
  }
  const auto print_row = [&](std::string_view name, std::string_view quant, std::string_view size) {
    print(fmt::format("{:<{}}  {:<10}  {:>10}\n", name, width, quant, size));
  };
  print_row("NAME", "QUANT", "SIZE");
  for (const Json& model : models) {
    print_row(
        model.at("name").get<std::string>(),
        model.at("complete").get<bool>() ? model.at("quant").get<std::string>() : "unfinished",
        format_bytes(model.at("bytes")));
  }
}

}  // namespace sedum::cli
