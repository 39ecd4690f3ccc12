#include "platform/shared_library.h"

#include <dlfcn.h>

#include <vector>

#include "platform/environment.h"

namespace sedum {

Result<SharedLibrary> SharedLibrary::open(const char* variable,
                                          std::initializer_list<const char*> names) {
  const std::string chosen = environment_variable(variable);
  std::string first_reason;
  for (const char* name : chosen.empty() ? std::vector(names) : std::vector{chosen.c_str()}) {
    if (void* handle = dlopen(name, RTLD_NOW | RTLD_LOCAL)) return SharedLibrary(handle, name);
    const char* reason = dlerror();
    if (first_reason.empty()) first_reason = reason;
  }
  return fail(ErrorKind::kNotFound, "{}; install it, or set {} to its path", first_reason,
              variable);
}

void* SharedLibrary::address_of(const char* function) const { return dlsym(handle_, function); }

}  // namespace sedum
