#include "commands.h"
#include "loading.h"
#include "output.h"

namespace sedum::cli {

void pull(const PullOptions& options) {
  const LoadedModel loaded = load_model(options.model, Checking::kEverything);
  if (!options.json) return print(loaded.path + "\n");
  print_json({{"name", options.model.name},
              {"quant", loaded.description.at("quant")},
              {"path", loaded.path},
              {"bytes", loaded.description.at("file_bytes")}});
}

}  // namespace sedum::cli
