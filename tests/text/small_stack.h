#pragma once

#include <gtest/gtest.h>
#include <pthread.h>

#include <exception>
#include <functional>

namespace sedum {

// Runs `work` on a thread with the 512 KB stack that iOS gives to all but the main thread.
inline void on_a_small_stack(std::function<void()> work) {
  const auto run = [](void* function) -> void* {
    try {
      (*static_cast<std::function<void()>*>(function))();
    } catch (const std::exception& exception) {
      ADD_FAILURE() << exception.what();
    }
    return nullptr;
  };
  pthread_attr_t attributes;
  ASSERT_EQ(pthread_attr_init(&attributes), 0);
  ASSERT_EQ(pthread_attr_setstacksize(&attributes, 512 * 1024), 0);
  pthread_t thread;
  ASSERT_EQ(pthread_create(&thread, &attributes, run, &work), 0);
  pthread_join(thread, nullptr);
  pthread_attr_destroy(&attributes);
}

}  // namespace sedum
