#include "shared_library.h"

#include <dlfcn.h>

namespace sedum::cli {

SharedLibrary::SharedLibrary(std::initializer_list<const char*> names) {
  for (const char* name : names) {
    if (handle_ == nullptr) handle_ = dlopen(name, RTLD_LAZY | RTLD_LOCAL);
  }
  usable_ = handle_ != nullptr;
}

void* SharedLibrary::address_of(const char* name) {
  void* address = handle_ == nullptr ? nullptr : dlsym(handle_, name);
  if (address == nullptr) usable_ = false;
  return address;
}

}  // namespace sedum::cli
