#include "commands.h"
#include "sedum/sedum.hpp"

namespace sedum::cli {

void rm(const RemoveOptions& options) {
  const Store store;
  for (const std::string& name : options.names) store.remove(name, options.quant);
}

}  // namespace sedum::cli
