// Runtimes that few runs need, and that a device may lack, are loaded when they are asked for.
#pragma once

#include <initializer_list>
#include <string>

#include "base/result.h"

namespace sedum {

// Never unloaded, since such libraries leave threads and exit handlers behind.
class SharedLibrary {
 public:
  // Loads the file that the environment's `variable` names, or else the first of `names` that the
  // system has.
  static Result<SharedLibrary> open(const char* variable, std::initializer_list<const char*> names);

  const std::string& name() const { return name_; }

  // Null if it has no such function.
  template <typename Pointer>
  Pointer find(const char* function) const {
    return reinterpret_cast<Pointer>(address_of(function));
  }
  // For a function that it is known to have. The arguments must be of exactly its own types.
  template <typename Return, typename... Arguments>
  Return call(const char* function, Arguments... arguments) const {
    return find<Return (*)(Arguments...)>(function)(arguments...);
  }

 private:
  SharedLibrary(void* handle, std::string name) : handle_(handle), name_(std::move(name)) {}

  static Result<void*> load(const char* name);
  void* address_of(const char* function) const;

  void* handle_;
  std::string name_;
};

}  // namespace sedum
